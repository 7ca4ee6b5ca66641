"""`include`, and fields that a version computes from the applicant's own columns."""

import datetime

import pytest

from tests.dashboard.pages import view
from tests.support.api import read_csv, refusal
from tests.support.jobs import finished_job, stored_dataset, train_once
from tests.support.loans import as_csv, loan_rows
from tests.support.strategies import rule

START = datetime.date(2020, 1, 1)
ROWS = [
    row
    | {
        "opened": str(START + datetime.timedelta(days=n + 60 * (row["outcome"] == "bad"))),
        "applied": "2024-06-30",
    }
    for n, row in enumerate(loan_rows(500))
]
DERIVED = {
    "strain": "1000 * (arrears + 1) / income",
    "months": "months_between(opened, applied)",
    "line": "case when product = 'A11' then 'cards' else 'loans' end",
}
OPTIONS = {
    "target": "outcome",
    "bad_label": "bad",
    "exclude": ["band"],
    "algorithms": ["scorecard"],
}


@pytest.fixture
def train(quick_api, sqlite):
    dataset = stored_dataset(sqlite, as_csv(ROWS))

    def job(wait=True, **options):
        body = OPTIONS | {"dataset_id": dataset, "name": "derived"} | options
        return (
            finished_job(quick_api, sqlite, **body) if wait else quick_api.post("/train", json=body)
        )

    return job


@pytest.fixture
def api(quick_api, sqlite):
    fields = {"include": ["usage"], "derived": DERIVED, "monotone": {"strain": "increasing"}}
    job = OPTIONS | fields | {"name": "derived", "promote": True}
    train_once(sqlite, quick_api, content=as_csv(ROWS), **job)
    return quick_api


def asked(row):
    return {
        name: row[name] for name in ("usage", "arrears", "income", "opened", "applied", "product")
    }


def decided(api, applicant, **more):
    return api.post(
        "/score?explain=true", json={"model": "derived", "applicant": applicant, **more}
    )


def test_it_is_stored_and_computed_and_has_its_own_shape_and_reason(api):
    version = api.get("/models/derived/versions/1").json()
    wording = {"reasons": {"strain": {"code": "S1", "text": "Arrears are high for your income"}}}
    assert api.put("/models/derived/reasons", json=wording).status_code == 200

    answer = decided(
        api,
        asked(ROWS[0]) | {"arrears": 4, "income": 20_000, "usage": "99%", "opened": "2021-03-01"},
    ).json()

    assert version["derived"] == DERIVED and version["shapes"]["strain"] == {"shape": "increasing"}
    assert set(version["input_schema"]["required"]) == set(asked(ROWS[0]))
    assert set(answer["contributions"]) == {"usage", *DERIVED}
    assert (answer["reasons"][0]["code"], answer["reasons"][0]["field"]) == ("S1", "strain")
    assert "0.25" in api.get(f"/ui/decisions/{answer['decision_id']}").text
    assert api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]
    assert decided(api, version["input_schema"]["examples"][0]).json()["warnings"] == []


def test_its_columns_are_checked_and_it_cannot_be_sent(api):
    safe = asked(ROWS[0]) | {"arrears": 0, "income": 90_000, "usage": 1}
    assert decided(api, safe).json()["decision"] == "approve"
    for changed, cause in (
        ({"strain": 0}, "Unknown field 'strain'"),
        ({"opened": "1/2/20"}, "2026-01-31"),
    ):
        assert cause in refusal(decided(api, safe | changed), 422)
    for income, warning in ((0, "'strain' is null"), (1e9, "'income' is far outside")):
        answer = decided(api, safe | {"income": income}).json()
        assert answer["decision"] != "approve" and warning in " ".join(answer["warnings"])


def test_a_rule_can_use_it_and_its_columns(api):
    rules = [
        rule("K1", "line = 'cards' and strain > 0.02"),
        rule("K2", "opened > date '2021-01-01'"),
    ]
    assert (
        api.patch("/models/derived/policy", json={"rules": rules}).json()["policy"]["inputs"] == {}
    )
    for row in ROWS[::25]:
        fired = {
            "K1": row["product"] == "A11" and 1000 * (row["arrears"] + 1) / row["income"] > 0.02,
            "K2": row["opened"] > "2021-01-01",
        }
        assert decided(api, row).json()["rules"] == [code for code in fired if fired[code]]
    assert api.get("/models/derived/cutoffs").json()["warnings"] == []


def test_training_requests_and_files_compute_the_same(quick_api, train):
    api = quick_api
    train(derived=DERIVED, refit=False, promote=True)
    batch = api.post("/score/batch", json={"model": "derived", "applicants": ROWS}).json()[
        "results"
    ]
    day_first = [row | {"opened": "{2}/{1}/{0}".format(*row["opened"].split("-"))} for row in ROWS]

    scored = read_csv(api.post("/score/file?model=derived", content=as_csv(day_first)))

    pds = [answer["probability_of_default"] for answer in batch]
    assert [float(row["probability_of_default"]) for row in scored] == pds
    assert api.post(f"/decisions/{scored[0]['decision_id']}/replay").json()["identical"]
    for row in read_csv(api.get("/models/derived/versions/1/validation-rows")):
        assert float(row["probability_of_default"]) == pds[int(row["row"]) - 1]
    assert api.get("/models/derived/monitoring").json()["fields"]["strain"]["psi"] < 0.2


def test_what_cannot_be_derived_or_included_is_refused_at_once(train):
    for options, cause in (
        ({"derived": {"x": "incom * 2"}}, "Did you mean 'income'? (at character 1)"),
        ({"derived": {"income": "arrears"}}, "a column already"),
        ({"derived": {"x": "outcome = 'bad'"}}, "which is the target"),
        ({"derived": {"x": "sex = 'F'"}}, "'sex'"),
        ({"derived": {"x": "product = 'A99'"}}, "'A99', which no row has"),
        ({"derived": {"x": "opened + 1"}}, "is a date"),
        ({"derived": {"x": "income", "y": "x + 1"}}, "derived too"),
        ({"derived": {"x": "today - opened"}}, "No column is called 'today'"),
        ({"derived": {"x": "1 + 1"}}, "reads no column"),
        ({"include": ["incom"]}, "Did you mean 'income'"),
        ({"include": ["income"], "exclude": ["income"]}, "both name"),
        ({"bins": {"income": [1, 2]}}, "an empty one"),
        ({"bins": {"income": [30_000]}, "algorithms": ["gbdt"]}, "for the scorecard"),
    ):
        assert cause in refusal(train(wait=False, **options), 422), options


def test_a_field_that_the_card_dropped_is_optional_and_rules_and_wording_still_know_it(
    quick_api, train
):
    api, model = quick_api, "/models/derived"
    train(params={"scorecard": {"max_fields": 1}}, promote=True)
    [kept] = api.get(model + "/schema").json()["required"]
    rules = [rule("K1", "product = 'A14' and years < 5")]

    assert api.patch(model + "/policy", json={"rules": rules}).json()["policy"]["inputs"] == {}
    assert (
        api.put(model + "/reasons", json={"reasons": {"years": {"code": "Y"}}}).status_code == 200
    )

    hit = {kept: ROWS[0][kept], "product": "a14", "years": 2}
    answer = decided(api, hit).json()
    assert answer["rules"] == ["K1"]
    assert api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]
    assert (
        read_csv(api.post("/score/file?model=derived", content=as_csv([hit])))[0]["rules"] == "K1"
    )
    assert "'product', 'years' are null" in decided(api, {kept: hit[kept]}).json()["warnings"][0]
    assert {"input.product", "input.years"} <= view(api, "/ui" + model + "/try").controls().keys()
