"""Deciding in money through the API: curves in an answer, priced terms, and their totals."""

from decimal import Decimal

import polars as pl
import pytest

import riskplane
from tests.support.api import open_api, refusal, score
from tests.support.jobs import finished_job, run_job, stored_dataset
from tests.support.loans import as_csv
from tests.support.pricing import (
    APPLICANT,
    JOB,
    LIFETIME,
    PRICING,
    loans_with_terms,
    train_with_curves,
)
from tests.support.strategies import POLICY, change

VERSIONS = "/models/loans/versions"


@pytest.fixture
def api(sqlite):
    with open_api(sqlite) as client:
        train_with_curves(sqlite, client)
        yield client


def with_curves(api, applicant, **body):
    return api.post("/score?curves=true", json={"model": "loans", "applicant": applicant, **body})


def assert_replays(api, answer):
    replayed = api.post(f"/decisions/{answer['decision_id']}/replay").json()
    assert replayed["identical"] and replayed["replayed"] == answer


def trained_on(api):
    return api.get(f"{VERSIONS}/1").json()["dataset_id"]


def train_without_curves(api, engine):
    """The table has no term."""
    rows = [
        {"usage": one["usage"], "amount": one["amount"], "status": one["status"]}
        for one in loans_with_terms()
        if one["status"] != "open"
    ]
    job = {name: value for name, value in JOB.items() if name != "lifetime"}
    finished_job(api, engine, dataset_id=stored_dataset(engine, as_csv(rows)), **job)


def test_a_batch_says_where_to_ask_for_curves(api):
    def hint(query):
        batch = {"model": "loans", "applicants": [APPLICANT]}
        return refusal(api.post(f"/score/batch?{query}", json=batch), 422)

    assert "Only `POST /score` gives curves" in hint("curves=true")
    assert "belongs in the body" in hint("version=1")
    assert "'explain'" in hint("explian=true")
    assert "body" not in hint("curves=true") + hint("explian=true")


def test_curves_run_to_a_term_that_is_not_scored(api, tmp_path):
    answer = with_curves(api, APPLICANT).json()

    assert len(answer["default_curve"]) == len(answer["prepayment_curve"]) == 36
    assert answer["default_curve"][11] == pytest.approx(answer["probability_of_default"])
    assert answer["warnings"] == [] and "default_curve" not in score(api, APPLICANT).json()
    assert_replays(api, answer)
    (file := tmp_path / "a.zip").write_bytes(
        api.get(f"{VERSIONS}/1/export?format=artifact").content
    )
    [offline] = riskplane.load(file).curves(pl.DataFrame([APPLICANT])).to_dicts()
    assert offline == {name: answer[name] for name in ("default_curve", "prepayment_curve")}
    for term in (None, 36.5):
        assert "'term'" in refusal(with_curves(api, APPLICANT | {"term": term}), 422)
        with pytest.raises(ValueError, match="no term in 'term'"):
            riskplane.load(file).curves(pl.DataFrame([APPLICANT, APPLICANT | {"term": term}]))
    for kind in ("sql", "pmml"):
        assert "Leaves out the curves" in api.get(f"{VERSIONS}/1/export?format={kind}").text


def test_a_priced_decision_replays_and_a_strange_term_is_pointed_out(api):
    assert not any("price" in warning for warning in change(api, **PRICING)["warnings"])

    usual, new, wrong = (score(api, APPLICANT | {"term": n}).json() for n in (36, 48, 36.5))

    assert usual["decision"] == new["decision"] == "approve" and usual["warnings"] == []
    assert usual["terms"]["apr"] > 0.07 and usual["terms"]["profit"] > 0
    assert ["term of 48 months" in warning for warning in new["warnings"]] == [True]
    assert with_curves(api, APPLICANT | {"term": 48}).json()["warnings"] == new["warnings"]
    assert (wrong["decision"], wrong["terms"]) == ("refer", {})
    assert "not a whole number of months" in wrong["warnings"][0]
    for answer in (usual, new, wrong):
        assert_replays(api, answer)


def test_nobody_is_approved_whose_profit_cannot_be_worked_out(api):
    values = [
        {"name": "volume", "expression": "amount - 1000"},
        {"name": "earned", "expression": "expected_profit(volume, 0.1, term, 0.6, 0.05)"},
        {"name": "profit", "expression": "earned - 50"},
    ]
    change(api, decline_above_pd=0.5, values=values, terms=[{"set": {"limit": "volume"}}])

    usual, negative = (score(api, APPLICANT | {"amount": n}).json() for n in (9_000, 900))

    assert (usual["decision"], negative["decision"]) == ("approve", "refer")
    assert "'profit' cannot be worked out" in negative["reasons"][0]["text"]
    assert "an amount is negative" in negative["reasons"][0]["text"]
    assert_replays(api, negative)


def test_the_audit_and_the_cutoffs_count_a_null_profit_as_a_referral(api, sqlite):
    loans = [one | {"sex": "FM"[at % 2]} for at, one in enumerate(loans_with_terms())]
    job = JOB | {"exclude": ["term", "int_rate"], "protected": ["sex"], "promote": True}
    finished_job(api, sqlite, dataset_id=stored_dataset(sqlite, as_csv(loans)), **job)
    profit = "expected_profit(amount - 5000, 0.1, term, 0.6, 0.05)"
    change(api, decline_above_pd=0.9, values=[{"name": "profit", "expression": profit}])

    [audit] = api.get(f"{VERSIONS}/2/fairness").json()["columns"]
    everyone = api.get("/models/loans/cutoffs").json()["cutoffs"][-1]

    rows = pl.read_csv(api.get(f"{VERSIONS}/2/validation-rows").content)
    rows = rows.join(pl.DataFrame(loans).with_row_index("row", 1), on="row")
    approved = pl.col("weight").filter(pl.col("amount") >= 5_000).sum() / pl.col("weight").sum()
    assert everyone["approval_rate"] == pytest.approx(rows.select(approved).item())
    assert {one["label"]: one["approval_rate"] for one in audit["groups"]} == pytest.approx(
        dict(rows.group_by("sex").agg(approved).rows())
    )


def test_a_strategy_keeps_its_curves(api, sqlite):
    train_without_curves(api, sqlite)
    plain = {"usage": 0.2, "amount": 9_000}
    assert "has no curves" in refusal(with_curves(api, plain, version=2), 422)
    api.post(f"{VERSIONS}/2/promote")
    assert "needs curves" in refusal(
        api.patch(POLICY, json=PRICING | {"inputs": {"term": "number"}}), 422
    )
    api.post(f"{VERSIONS}/1/promote")
    change(api, **PRICING)

    for attempt in (
        api.post(f"{VERSIONS}/2/promote"),
        api.post("/models/loans/rollback"),
        api.put("/models/loans/challenger", json={"version": 2}),
        score(api, APPLICANT, version=2),
    ):
        assert "'break_even_apr' needs curves" in refusal(attempt, 409)


def test_curves_that_are_added_later_bring_their_term(api, sqlite):
    train_without_curves(api, sqlite)
    asked = {"dataset_id": trained_on(api), "lifetime": LIFETIME}
    run_job(api, sqlite, api.post(f"{VERSIONS}/2/recalibrate", json=asked).json()["id"])
    api.post(f"{VERSIONS}/3/promote")
    applicant = {"usage": 0.2, "amount": 9_000, "term": "60 months"}

    assert_replays(api, with_curves(api, applicant).json())
    change(api, **PRICING)
    assert score(api, applicant).json()["terms"]["instalment"] > 150


def test_pricing_with_a_model_that_scores_the_price_is_warned_of(api, sqlite):
    finished_job(api, sqlite, dataset_id=trained_on(api), **JOB, promote=True)

    assert any("scores 'int_rate'" in one for one in change(api, **PRICING)["warnings"])


@pytest.mark.parametrize(
    ("apr", "is_a_price"),
    [
        ("usage", True),
        ("usage / 100", True),
        ("case when usage > 0.5 then 0.2 else 0.1 end", False),
        ("0.05 + usage / 10", False),
    ],
)
def test_a_field_that_only_sets_the_rate_is_not_taken_for_a_price(api, apr, is_a_price):
    terms = [{"set": {"profit": f"expected_profit(amount, {apr}, term, 0.6, 0.05)"}}]

    warnings = change(api, terms=terms)["warnings"]

    assert any("scores 'usage'" in one for one in warnings) == is_a_price


def test_a_percentage_in_place_of_a_fraction_is_warned_of_on_saving(api):
    terms = [{"set": {"profit": "expected_profit(amount, 7.9, term, 60, 0.05)"}}]

    assert any("given as 7.9, 60," in one for one in change(api, terms=terms)["warnings"])
    assert not any("given as" in one for one in change(api, **PRICING)["warnings"])


def test_a_simulation_totals_each_term_to_the_cent(api):
    """The book has young loans, whose outcomes are weighted. Their money is not."""
    change(api, **PRICING)
    dearer = {"terms": [{"set": {"apr": "0.36", "fee": "amount * 0.0101", "band": "'x'"}}]}
    asked = {"policy": dearer, "dataset_id": trained_on(api)}

    found = api.post(POLICY + "/simulate", json=asked).json()

    assert found["weighting"] and found["term_means"]["proposed"]["apr"] == 0.36
    for side, names in (("current", ["apr", "instalment", "profit"]), ("proposed", ["apr", "fee"])):
        sent = {"model": "loans", "applicants": loans_with_terms()}
        answers = api.post("/score/batch?log=false", json=sent).json()["results"]
        offers = [one["terms"] for one in answers if one["decision"] == "approve"]
        exact = {name: float(sum(Decimal(str(one[name])) for one in offers)) for name in names}
        approved = zip(loans_with_terms(), answers, strict=True)
        volume = sum(loan["amount"] for loan, one in approved if one["decision"] == "approve")
        assert found[side]["totals"] == exact | {"volume": volume}
        change(api, **dearer)


def test_a_simulation_totals_money_alike_as_values_and_as_terms(api):
    money = {
        "profit": "round(expected_profit(amount, 0.2, term, 0.6, 0.05), 2)",
        "lifetime_loss": "round(expected_loss(amount, 0.2, term, 0.6), 2)",
        "volume": "amount",
    }
    change(api, decline_above_pd=0.2, terms=[{"set": money}])

    def simulated(**values):
        named = [{"name": name, "expression": text} for name, text in values.items()]
        asked = {"policy": {"terms": [], "values": named}, "dataset_id": trained_on(api)}
        return api.post(POLICY + "/simulate", json=asked).json()

    found = simulated(**money, other="1")
    partly = simulated(volume="case when term = 36 then amount end")

    assert found["proposed"] == found["current"]
    assert found["proposed"]["totals"].keys() == money.keys()
    assert 0 < partly["proposed"]["totals"]["volume"] < partly["current"]["totals"]["volume"]
    assert sum("'volume' is null" in one for one in partly["warnings"]) == 1
    assert not any("is null" in one for one in found["warnings"])


def test_each_cutoff_has_its_profit_and_volume(api):
    change(
        api, **PRICING | {"values": [PRICING["values"][0], {"name": "volume", "expression": "1"}]}
    )

    rows = api.get("/models/loans/cutoffs").json()["cutoffs"]

    everyone = rows[-1]["totals"]["volume"] / rows[-1]["approval_rate"]
    for row in rows:
        assert row["totals"]["volume"] == pytest.approx(row["approval_rate"] * everyone)
    assert 0 < rows[0]["totals"]["profit"] < rows[-1]["totals"]["profit"]
