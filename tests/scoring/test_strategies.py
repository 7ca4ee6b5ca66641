"""Rules, segments and terms, by every way of scoring."""

import datetime

import pytest

from riskplane.app.decisions.writing import Origin, commit
from tests.support.api import read_csv, refusal, score, without_id
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, RISKY, SAFE, as_csv, candidate, loan_rows, store_version
from tests.support.strategies import GOOD, INPUTS, POLICY, STRATEGY, change, rows_with_inputs, rule


def codes(answer):
    return [reason["code"] for reason in answer["reasons"]]


def test_the_worst_outcome_wins_and_those_that_decided_lead_the_reasons(quick_api):
    change(quick_api, **STRATEGY)
    approved, knocked_out, referred, risky, both = (
        score(quick_api, applicant).json()
        for applicant in (
            GOOD,
            GOOD | {"rent": 4_000, "dealer": "d9 "},
            GOOD | {"dealer": "D9"},
            RISKY | INPUTS | {"rent": 100, "dealer": "D9"},
            RISKY | INPUTS,
        )
    )

    assert (approved["decision"], approved["rules"], approved["segment"]) == ("approve", [], None)
    assert approved["terms"] == {"apr": 0.079, "limit": 25_000}
    assert (knocked_out["decision"], knocked_out["rules"]) == ("decline", ["K1", "R1"])
    assert (codes(knocked_out), knocked_out["terms"]) == (["K1"], {})
    assert (referred["decision"], codes(referred)) == ("refer", ["R1"])
    assert referred["terms"] == approved["terms"]
    assert (risky["decision"], risky["rules"]) == ("decline", ["R1"])
    assert "R1" not in codes(risky) and risky["reasons"][0]["points"] < 0
    assert codes(both) == ["K1", *codes(risky)[:3]]


def test_a_segment_has_its_own_cutoffs(quick_api):
    pd = score(quick_api, SAFE).json()["probability_of_default"]
    strict = {"name": "Strict", "when": "income > 1", "approve_max_pd": pd / 2}
    change(quick_api, segments=[{"name": "Rich", "when": "income > 1e6"}, strict])
    answer = score(quick_api, SAFE).json()
    assert (answer["segment"], answer["decision"]) == ("Strict", "refer")


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (
            {"rules": [rule("K1", "rent > 5000")]},
            "Rule K1 cannot be worked out, since 'rent' is null",
        ),
        ({"rules": [rule("K1", "income / arrears < 1")]}, "as when dividing by zero"),
        ({"segments": [{"name": "S", "when": "rent > 1"}]}, "The segment cannot be worked out"),
        ({"terms": [{"set": {"limit": "rent * 2"}}]}, "The terms cannot be worked out"),
        ({"terms": [{"when": "income < 1", "set": {"apr": "1"}}]}, "No row of the table"),
    ],
)
def test_what_cannot_be_worked_out_refers_and_never_lifts_a_decline(quick_api, settings, warning):
    change(quick_api, inputs={"rent": "number"}, **settings)
    answer = score(quick_api, SAFE).json()
    assert (answer["decision"], answer["rules"], answer["terms"]) == ("refer", [], {})
    assert warning in answer["warnings"][0]
    assert score(quick_api, RISKY).json()["decision"] == "decline"


def test_a_faulty_strategy_is_refused_with_its_place(quick_api):
    for settings, cause in (
        ({"rules": [rule("A", "true"), rule("B", "1 < incom")]}, "`rules[1].when`, at character 5"),
        ({"rules": [rule("A", "product > 3")]}, "where a text is needed"),
        ({"rules": [rule("A", "income")]}, "where a condition is needed"),
        ({"rules": [rule("A", "income in (select 1)")]}, "Rule A"),
        ({"rules": [rule("A", "true"), rule("A", "true")]}, "rules.1.code: 'A' is given twice"),
        ({"rules": [rule("A", "income > 1" + " " * 2_000)]}, "limit of 2,000 characters"),
        ({"rules": [rule(f"K{n}", "true") for n in range(201)]}, "at most 200"),
        ({"values": [{"name": "income", "expression": "1"}]}, "already names something else"),
        ({"inputs": {"income": "date"}}, "This version reads it, as a number"),
        ({"terms": [{"set": {f"t{n}": "1"}} for n in range(21)]}, "at most 20 different terms"),
        ({"segments": [{"name": "S", "when": "true", "approve_max_pd": 0.9}]}, "90% against"),
    ):
        assert cause in refusal(quick_api.patch(POLICY, json=settings), 422)
    assert quick_api.get(POLICY).json()["version"] == 1


def test_inputs_are_in_the_schema_and_are_checked_like_fields(quick_api):
    change(quick_api, **STRATEGY)
    schema = quick_api.get("/models/loans/schema").json()
    assert set(INPUTS) <= schema["properties"].keys() - set(schema["required"])
    assert "2026-01-31" in refusal(score(quick_api, GOOD | {"born": "03/04/1980"}), 422)
    assert "'rent' cannot be" in refusal(score(quick_api, GOOD | {"rent": "cheap"}), 422)
    assert "'rnet'" in refusal(score(quick_api, GOOD | {"rnet": 1}), 422)


def test_every_route_gives_one_answer_and_replay_keeps_the_old_rules(api):
    change(api, **STRATEGY)
    rows = rows_with_inputs(60)
    batch = api.post("/score/batch", json={"model": "loans", "applicants": rows}).json()["results"]
    day_first = [
        row | {"born": f"{datetime.date.fromisoformat(row['born']):%d/%m/%Y}"} for row in rows
    ]
    filed = read_csv(api.post("/score/file?model=loans", content=as_csv(day_first)))

    assert {answer["decision"] for answer in batch} == {"approve", "refer", "decline"}
    assert without_id(score(api, rows[0]).json()) == without_id(batch[0])
    change(api, rules=[rule("ALL", "true")], terms=[], inputs={}, values=[])
    for answer, line in zip(batch, filed, strict=True):
        logged = api.get(f"/decisions/{line['decision_id']}").json()
        assert all(logged[name] == value for name, value in without_id(answer).items())
        assert line["decision"] == answer["decision"]
        assert (float(line["terms.apr"]) if line["terms.apr"] else None) == answer["terms"].get(
            "apr"
        )
    for answer in (*batch[:10], *filed[:10]):
        assert api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]


def test_today_is_the_day_of_the_decision_in_a_replay_too(quick_api, sqlite):
    change(quick_api, **STRATEGY)
    scorer = quick_api.app.state.runtime.scorers.find("loans")
    accepted = scorer.accept(GOOD | {"born": "2000-03-01"})
    eve = datetime.datetime(2018, 2, 28, 23, 59, tzinfo=datetime.UTC)
    for at, fired in ((eve, ["K2"]), (eve + datetime.timedelta(minutes=1), [])):
        entries = scorer.entries([accepted], [Origin("local", "api")], at)
        commit(sqlite, entries)
        replay = quick_api.post(f"/decisions/{entries['id'][0]}/replay").json()
        assert replay["identical"] and replay["replayed"]["rules"] == fired


def test_a_promotion_that_would_break_a_rule_is_refused(quick_api, sqlite):
    change(quick_api, rules=[rule("K1", "income < 1000")])
    rating = store_version(sqlite, "loans", candidate(rating=True))
    promoted = quick_api.post(f"/models/loans/versions/{rating}/promote")
    assert "does not fit the policy's strategy" in refusal(promoted, 409)
    dataset = stored_dataset(sqlite, as_csv(loan_rows()))
    options = LABELS | {"exclude": ["band", "income"], "algorithms": ["logistic"], "promote": True}
    job = finished_job(quick_api, sqlite, dataset_id=dataset, **options)
    number = job["versions"][0]["version"]

    assert "Rule K1" in refusal(quick_api.post(f"/models/loans/versions/{number}/promote"), 409)
    assert quick_api.get("/models/loans").json()["live_version"] == 1
    change(quick_api, inputs={"income": "number"})
    assert quick_api.post(f"/models/loans/versions/{number}/promote").status_code == 200
    assert score(quick_api, SAFE | {"income": 5}).json()["rules"] == ["K1"]


def test_a_protected_column_draws_a_warning_and_fairness_follows_the_rules(quick_api, sqlite):
    dataset = stored_dataset(sqlite, as_csv(loan_rows()))
    options = LABELS | {"algorithms": ["logistic"], "protected": ["sex"], "promote": True}
    [version] = finished_job(quick_api, sqlite, dataset_id=dataset, **options)["versions"]

    changed = change(quick_api, rules=[rule("K1", "sex = 'F'")])

    assert "'sex' is used by rule K1, and is a protected column" in changed["warnings"][0]
    [column] = quick_api.get(f"/models/loans/versions/{version['version']}/fairness").json()[
        "columns"
    ]
    approved = {group["label"]: group["approval_rate"] for group in column["groups"]}
    assert approved["F"] == 0 < approved["M"]
    assert quick_api.get("/models/loans/cutoffs").json()["cutoffs"][-1]["approval_rate"] < 0.6
    assert "not score 'outcome'" in refusal(
        quick_api.patch(POLICY, json={"rules": [rule("K1", "outcome = 'bad'")]}), 422
    )


def test_any_two_policies_can_be_compared_and_one_restored(quick_api):
    change(quick_api, **STRATEGY)
    change(quick_api, rules=[], reason="Too strict")
    difference = quick_api.get(POLICY + "/difference", params={"from": 2}).json()["changes"]
    assert difference == {"rules": {"from": STRATEGY["rules"], "to": []}}

    restored = quick_api.post(POLICY + "/restore", json={"version": 2}).json()

    assert restored["policy"] == quick_api.get(POLICY + "?version=2").json()["policy"]
    history = quick_api.get(POLICY + "/versions").json()["versions"]
    assert [(one["version"], one["reason"]) for one in history[:2]] == [
        (4, None),
        (3, "Too strict"),
    ]


def test_a_null_that_a_rule_allows_for_is_not_blamed(quick_api):
    change(
        quick_api, inputs={"rent": "number"}, rules=[rule("K1", "coalesce(rent, 0) / arrears > 2")]
    )
    [reason] = score(quick_api, SAFE | {"arrears": 0}).json()["reasons"]
    assert reason["field"] is None and "dividing by zero" in reason["text"]


def test_what_could_never_fire_or_be_told_is_refused_or_warned_of(quick_api):
    inputs = {"inputs": {"flag": "category"}}
    for settings, cause in (
        ({"rules": [rule("K1", "flag = 'NA'")]}, "is null"),
        ({"rules": [rule("UNCHECKED", "true")]}, "rules.0.code"),
        ({"rules": [rule("K1", "true") | {"text": " "}]}, "filled in"),
        ({"inputs": {"today": "date"}}, "already names"),
    ):
        assert cause in refusal(quick_api.patch(POLICY, json=inputs | settings), 422)
    [warning] = change(quick_api, rules=[rule("K1", "product = 'A99'")])["warnings"]
    assert "which training never saw" in warning


def test_one_text_of_the_notice_can_be_changed_alone(quick_api):
    change(quick_api, notice={"creditor": "Lender"})
    texts = change(quick_api, notice={"action": "Declined"})["policy"]["notice"]
    assert (texts["creditor"], texts["action"]) == ("Lender", "Declined")
