"""How the pages write a strategy's money, its terms and its cut-offs."""

import pytest

from riskplane.app.web.dashboard.formats import distinct_percents, figure
from riskplane.app.web.dashboard.policy_words import strategy_in_words
from riskplane.models.policy import Policy
from tests.dashboard.pages import send, view
from tests.support.jobs import run_job, stored_dataset
from tests.support.loans import as_csv, loan_rows
from tests.support.strategies import POLICY, change

VALUES = [{"name": "profit", "expression": "1000"}]


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (6800.0, "6,800"),
        (394.1, "394.10"),
        (-1234.567, "−1,234.567"),
        (0.1194, "0.1194"),
        (0.1 + 0.2, "0.30"),
        (1e-07, "1e-07"),
        ("6800", "6800"),
        (True, "true"),
    ],
)
def test_a_result_keeps_its_digits(value, written):
    assert figure(value) == written


def test_two_cutoffs_do_not_read_alike():
    assert distinct_percents([0.025, 0.03]) == ["2.50%", "3.00%"]
    assert distinct_percents([0.025, 0.02503]) == ["2.500%", "2.503%"]


def test_a_row_of_terms_with_no_condition_says_whom_it_is_for():
    def in_words(*conditions):
        policy = Policy(terms=[{"when": one, "set": {"apr": "0.1"}} for one in conditions])
        return [text.removesuffix(", set apr = 0.1") for text in strategy_in_words(policy).values()]

    assert in_words("true") == ["for every applicant"]
    assert in_words("income > 1", "true") == ["when income > 1", "for everyone else"]


def test_a_simulation_adds_up_money_and_averages_other_terms(api, loans, sqlite):
    change(api, values=VALUES, terms=[{"set": {"apr": "0.125"}}])
    rows = {"dataset_id": stored_dataset(sqlite, as_csv(loan_rows(200)))}
    total = (
        1000
        * api.post(f"{POLICY}/simulate", json=rows | {"version": 1}).json()["current"]["approve"]
    )

    text = send(
        api, loans + "/strategy/simulate", **view(api, loans + "/strategy").controls() | rows
    ).text

    assert f"Total In force Proposed Profit {total:,} {total:,} It is" in text
    assert "Mean In force Proposed apr 0.1250 0.1250 " in text
    assert "Arm of an experiment" not in text


def test_the_headline_counts_the_rules_in_force_and_not_the_drafts(api, loans):
    draft = view(api, loans + "/strategy").controls() | {
        "rules": ["K1", "income < 1", "decline", "No", ""]
    }

    assert "No rules or terms are in force" in send(api, loans + "/strategy/draft", **draft).text


def test_the_cutoffs_say_when_none_pays(api, loans):
    assert "Mistakes cost least with approvals up to" in view(api, loans + "/policy").text
    change(api, cost_ratio=0.01)
    assert "No cut-off pays at a cost ratio of 0.01" in view(api, loans + "/policy").text


def test_the_cutoffs_say_why_profit_only_rises(api, loans):
    change(api, values=VALUES)
    text = view(api, loans + "/policy").text
    assert "expected of the approved" in text and "Profit only rises" in text
    change(api, values=[{"name": "profit", "expression": "0.1 - model.pd"}])
    assert "Profit only rises" not in view(api, loans + "/policy").text


def test_a_recalibrated_versions_cutoffs_point_to_a_simulation(api, loans, sqlite):
    rows = {"dataset_id": stored_dataset(sqlite, as_csv(loan_rows(600, 3)))}
    labels = {"target": "outcome", "bad_label": "bad"}
    made = api.post("/models/loans/versions/1/recalibrate", json=rows | labels)
    run_job(api, sqlite, made.json()["id"])
    change(api, terms=[{"set": {"profit": "income * 0.01"}}])

    page = view(api, loans + "/policy?version=3")

    assert "Version 3 keeps no applicants' fields" in page.text
    assert loans + "/strategy#simulation" in [one["href"] for one in page.all("a")]
