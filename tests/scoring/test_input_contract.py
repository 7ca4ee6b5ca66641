import json

import jsonschema_rs
import pytest

from riskplane.models.specification import TrainingSpec
from riskplane.models.training import fit
from tests.support.api import refusal, score, without_id
from tests.support.loans import LABELS, RISKY, SAFE, as_csv, loan_rows, store_version, table_of
from tests.support.strategies import change


def test_spellings_of_one_applicant_get_one_answer(quick_api):
    expected = without_id(score(quick_api, RISKY).json())
    spellings = [
        dict(reversed(RISKY.items())),
        RISKY | {"arrears": 4.0},
        RISKY | {"arrears": "4"},
        RISKY | {"usage": "95.00%"},
        RISKY | {"product": " a14 "},
        RISKY | {"years": ""},
        RISKY | {"sex": "F", "loan_id": "L1", "outcome": "good", "band": None},
    ]
    assert [without_id(score(quick_api, one).json()) for one in spellings] == [expected] * 7


@pytest.mark.parametrize(
    ("applicant", "named"),
    [
        ({"income": 1, "usage": 1, "years": 1}, ["arrears", "product"]),
        (SAFE | {"incme": 1, "colour": 2}, ["incme", "colour"]),
        (SAFE | {"income": "abc", "arrears": True}, ["income", "arrears"]),
        (SAFE | {"income": float("nan"), "usage": float("inf")}, ["income", "usage"]),
        (
            SAFE | {"income": "NaN", "usage": "-Infinity", "years": 10**400},
            ["income", "usage", "years"],
        ),
        (SAFE | {"product": ["A12"], "years": {}}, ["product", "years"]),
        (SAFE | {"product": True, "usage": "£10"}, ["product", "usage"]),
        (dict.fromkeys(SAFE), ["null", *SAFE]),
        (dict.fromkeys(SAFE, "") | {"sex": "F"}, ["null"]),
    ],
)
def test_a_broken_applicant_is_refused_naming_each_field(quick_api, applicant, named):
    body = json.dumps({"model": "loans", "applicant": applicant})
    detail = refusal(quick_api.post("/score", content=body), 422)
    assert [name for name in named if name not in detail] == []
    assert quick_api.get("/decisions").json()["decisions"] == []


def test_a_field_sent_twice_is_refused(quick_api):
    body = json.dumps({"model": "loans", "applicant": SAFE}).replace(
        '"years"', '"arrears":9,"years"'
    )
    assert "arrears" in refusal(quick_api.post("/score", content=body), 422)


@pytest.mark.parametrize("version", [1, 2])
def test_a_doubtful_value_is_scored_with_a_warning_and_never_approved(quick_api, version):
    plain = score(quick_api, SAFE, version=version).json()
    assert (plain["decision"], plain["warnings"], plain["reasons"]) == ("approve", [], [])
    doubtful = [
        ("arrears", None),
        ("product", "A99"),
        ("income", 9e9),
        ("income", 0),
        ("arrears", -1),
    ]
    for field, value in doubtful:
        answer = score(quick_api, SAFE | {field: value}, version=version).json()
        assert answer["decision"] != "approve"
        assert field in [reason["field"] for reason in answer["reasons"]]
        [warning] = answer["warnings"]
        assert field in warning


def test_null_is_no_doubt_where_training_had_some(quick_api):
    answer = score(quick_api, SAFE | {"years": None}).json()
    assert (answer["decision"], answer["warnings"]) == ("approve", [])


@pytest.mark.parametrize("extreme", [1.7e308, -1.7e308])
def test_an_extreme_applicant_gets_finite_points(quick_api, extreme):
    applicant = SAFE | dict.fromkeys(["income", "arrears", "usage", "years"], extreme)
    answer = score(quick_api, applicant, explain=True).json()
    assert 0 < answer["probability_of_default"] < 1
    assert -1_000 < answer["score"] < 2_000


def test_the_published_schema_has_an_example_that_works(quick_api):
    schema = quick_api.get("/models/loans/schema").json()
    assert schema == quick_api.get("/models/loans/versions/1").json()["input_schema"]
    [example] = schema["examples"]
    assert jsonschema_rs.is_valid(schema, example)
    assert not jsonschema_rs.is_valid(schema, example | {"colour": 1})
    assert score(quick_api, example).json()["warnings"] == []


def test_the_example_has_an_unscored_column_that_the_strategy_needs(api, engine):
    rows = [row | {"rent": rent} for row in loan_rows() for rent in (800, 900, 1_000)]
    spec = TrainingSpec(**LABELS, algorithms=["scorecard"])
    card = fit(table_of(as_csv(rows)), spec, "scorecard")
    version = store_version(engine, "loans", card, promote=True)
    change(api, decline_above_pd=1, terms=[{"set": {"limit": "rent * 2"}}])

    schema = api.get("/models/loans/schema").json()

    assert schema == api.get(f"/models/loans/versions/{version}/schema").json()
    assert "The strategy needs it" in schema["properties"]["rent"]["description"]
    assert score(api, schema["examples"][0]).json()["terms"] == {"limit": 1_800}


def test_a_wrong_request_names_its_cause(quick_api):
    assert "'cars'" in refusal(score(quick_api, SAFE, model="cars"), 404)
    assert "version 9" in refusal(score(quick_api, SAFE, version=9), 404)
    assert "verison" in refusal(score(quick_api, SAFE, verison=2), 422)
    assert "loss_given_default" in refusal(score(quick_api, SAFE, exposure=100), 422)
    assert "reference" in refusal(score(quick_api, SAFE, reference="a\0b"), 422)
    assert "JSON" in refusal(quick_api.post("/score", content="{"), 422)
    body = {"model": "loans", "applicant": SAFE}
    assert "version" in refusal(quick_api.post("/score?version=2", json=body), 422)
