"""A simulation is held to really scoring the same rows."""

import json
from collections import Counter
from unittest.mock import ANY

import pytest

from riskplane.app.db.tables import now
from tests.support.api import read_csv, refusal
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, SAFE, as_csv, loan_rows
from tests.support.strategies import INPUTS, POLICY, STRATEGY, change, rows_with_inputs, rule

SIMULATE = POLICY + "/simulate"
OUTCOMES = {"target": "outcome", "bad_label": "bad"}


def simulate(api, **body):
    response = api.post(SIMULATE, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def really(api, rows, log="false", **body):
    sent = {"model": "loans", "applicants": rows, **body}
    return api.post("/score/batch", params={"log": log}, json=sent).json()["results"]


def counts(answers):
    return {
        name: sum(a["decision"] == name for a in answers)
        for name in ("approve", "refer", "decline")
    }


def assert_agrees(simulation, before, after):
    swaps = Counter(
        (old["decision"] == "approve", new["decision"] == "approve")
        for old, new in zip(before, after, strict=True)
    )
    assert simulation["current"] == counts(before) | {"totals": ANY}
    assert simulation["proposed"] == counts(after) | {"totals": ANY}
    assert simulation["swapped_in"] == swaps[False, True]
    assert simulation["swapped_out"] == swaps[True, False] > 0
    assert simulation["rules"] == Counter(code for answer in after for code in answer["rules"])


@pytest.mark.parametrize("version", [1, 2])
def test_a_data_sets_figures_equal_those_of_scoring_its_rows(quick_api, sqlite, version):
    api, rows = quick_api, rows_with_inputs(400)
    dataset = stored_dataset(sqlite, as_csv(rows))
    before = really(api, [{k: v for k, v in row.items() if k not in INPUTS} for row in rows])
    loss = {"exposure_column": "income", "loss_given_default": 0.5, "protected": ["sex"]}

    found = simulate(api, policy=STRATEGY, version=version, dataset_id=dataset, **OUTCOMES, **loss)

    assert api.get("/decisions").json()["decisions"] == []
    assert api.get(POLICY).json()["version"] == 1
    change(api, **STRATEGY)
    after = really(api, rows, version=version)
    assert_agrees(found, before, after)
    book = [(row, a) for row, a in zip(rows, after, strict=True) if a["decision"] == "approve"]
    proposed = found["books"]["proposed"]
    assert proposed["bad_rate"] == pytest.approx(
        sum(r["outcome"] == "bad" for r, _ in book) / len(book)
    )
    assert proposed["expected_loss"] == pytest.approx(
        sum(row["income"] * 0.5 * answer["probability_of_default"] for row, answer in book)
    )
    for group in found["adverse_impact"][0]["groups"]:
        approved = sum(row["sex"] == group["label"] for row, _ in book)
        assert group["proposed_approval_rate"] == pytest.approx(approved / group["rows"])
    for hits in found["rule_details"]:
        change(api, rules=[one for one in STRATEGY["rules"] if one["code"] != hits["code"]])
        without = really(api, rows, version=version)
        assert hits["sole_hits"] == sum(
            hits["code"] in old["rules"] and old["decision"] != new["decision"]
            for old, new in zip(after, without, strict=True)
        )


def test_past_days_of_the_log_are_decided_again_with_their_outcomes(api):
    rows = rows_with_inputs(150)
    change(api, inputs=STRATEGY["inputs"])
    before = really(api, rows, log="true")
    outcomes = [{"decision_id": a["decision_id"], "defaulted": True} for a in before[:40]]
    assert api.post("/outcomes", json={"outcomes": outcomes}).status_code == 200

    found = simulate(api, policy=STRATEGY, since=str(now().date()))

    change(api, **STRATEGY)
    assert_agrees(found, before, really(api, rows))
    assert found["books"]["current"]["outcomes"] == counts(before[:40])["approve"]
    assert len(api.get("/decisions?limit=1000").json()["decisions"]) == len(rows)


def test_a_group_of_the_log_has_its_commonest_spelling(api):
    spellings = ["Non-EU", "Non-EU", " non-eu", "EU", "n/a", None]
    change(api, inputs={"origin": "category"})
    really(api, [SAFE | {"origin": word} for word in spellings], log="true")

    found = simulate(api, policy={}, since=str(now().date()), protected=["origin"])

    groups = {one["label"]: one["rows"] for one in found["adverse_impact"][0]["groups"]}
    assert groups == {"EU": 1, "Non-EU": 3, "(missing)": 2}


def test_rows_that_were_learned_from_flatter_only_where_they_have_outcomes(api, engine):
    rows = loan_rows(300)
    dataset = stored_dataset(engine, as_csv(rows))
    finished_job(api, engine, dataset_id=dataset, name="loans", algorithms=["logistic"], **LABELS)
    applicants = [{name: row[name] for name in ("loan_id", *SAFE)} for row in rows]
    version = max(one["version"] for one in api.get("/models/loans").json()["versions"])

    for one, is_warned in ((dataset, True), (stored_dataset(engine, as_csv(applicants)), False)):
        found = simulate(api, policy={}, version=version, dataset_id=one)
        assert ("flatter" in str(found["warnings"])) == is_warned


def test_what_cannot_be_simulated_is_named(quick_api, sqlite):
    rows = rows_with_inputs(50)
    whole = stored_dataset(sqlite, as_csv(rows))
    lacking = stored_dataset(sqlite, as_csv([{"usage": 1, "years": n} for n in range(9)]))
    for body, status, cause in (
        ({}, 422, "Give either `dataset_id`"),
        (
            {"since": "2001-01-01", "until": "2001-01-02"},
            422,
            "no decision of 'loans' on those days",
        ),
        ({"dataset_id": "gone"}, 404, "gone"),
        ({"dataset_id": lacking}, 422, "has no column 'income'"),
        ({"dataset_id": whole, "policy": {"rules": [rule("K1", "x > 1")]}}, 422, "Rule K1"),
    ):
        assert cause in refusal(quick_api.post(SIMULATE, json=body), status)
    unsent = {"inputs": {"bureau": "number"}, "rules": [rule("K1", "bureau < 500")]}
    assert (
        "No row has 'bureau'"
        in simulate(quick_api, policy=unsent, dataset_id=whole)["warnings"][-1]
    )


@pytest.mark.parametrize(
    ("when", "referred"),
    [
        ("coalesce(x, 0) > 0.2", 0),
        ("case when x > 0.2 then true else false end", 0),
        ("x > 0.2 and arrears = 1", sum(row["arrears"] == 1 for row in rows_with_inputs(50))),
    ],
)
def test_it_says_what_an_absent_input_really_does(quick_api, sqlite, when, referred):
    policy = {"decline_above_pd": 1, "inputs": {"x": "number"}, "rules": [rule("K1", when)]}
    dataset = stored_dataset(sqlite, as_csv(rows_with_inputs(50)))

    found = simulate(quick_api, policy=policy, dataset_id=dataset)

    assert found["rule_details"][0]["unknown"] == referred
    effect = f"It refers {referred} of the rows" if referred else "No row is referred"
    assert effect in found["warnings"][-1]


@pytest.mark.slow("large table")
def test_a_large_one_shows_progress_and_agrees_with_the_scored_file(quick_api, sqlite):
    content = as_csv(rows_with_inputs(2_000) * 40)
    body = {"policy": STRATEGY, "dataset_id": stored_dataset(sqlite, content)}

    response = quick_api.post(SIMULATE, json=body, headers={"Accept": "application/x-ndjson"})

    *steps, found = map(json.loads, response.text.splitlines())
    assert len(steps) > 2 and steps[-1] == {"done": 80_000, "total": 80_000}
    change(quick_api, **STRATEGY)
    scored = read_csv(quick_api.post("/score/file?model=loans&log=false", content=content))
    assert found["proposed"] == counts(scored) | {"totals": ANY}


def test_the_log_is_never_misread_and_a_name_that_no_row_has_is_refused(quick_api):
    rents = ["2.500", "900", "1800.5"]
    rows = [SAFE | {"rent": rent} for rent in rents]
    change(quick_api, inputs={"rent": "category"})  # so that it is logged as text
    quick_api.post("/score/file?model=loans", content=as_csv(rows))
    today = {"since": str(now().date())}
    draft = {"inputs": {"rent": "number"}, "rules": [rule("K1", "rent > 1000")]}

    found = simulate(quick_api, policy=draft, **today)

    assert (found["rows"], found["rules"]) == (2, {"K1": 1})
    assert "'2.500' could have either decimal mark" in found["warnings"][-1]
    assert "'sexx'" in refusal(quick_api.post(SIMULATE, json=today | {"protected": ["sexx"]}), 422)
