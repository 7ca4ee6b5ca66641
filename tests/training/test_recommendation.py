"""The default is a version with guaranteed shapes, and the leaderboard says what that costs."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from riskplane.models.metrics.ranking import auc
from riskplane.models.training import conclude, train
from tests.training.tables import as_table, loans, request

BOTH = ["scorecard", "gbdt"]


def with_pockets(rows=3_000):
    """Risk rises with debt and arrears, and in two narrow bands of the amount."""
    random = np.random.default_rng(0)
    debt, arrears, amount, noise = random.random((4, rows))
    pockets = (abs(amount - 0.25) < 0.08) | (abs(amount - 0.75) < 0.08)
    bad = random.random(rows) < expit(2 * debt + 2 * arrears + 3 * pockets - 4)
    columns = {"debt": debt, "arrears": arrears, "amount": amount, "noise": noise}
    return as_table(pl.DataFrame(columns | {"status": np.where(bad, "bad", "good")}))


@pytest.fixture(scope="module")
def job():
    return train(with_pockets(), request(algorithms=BOTH))


def test_a_guaranteed_version_is_recommended_unless_any_will_do(job):
    candidates, board = job
    among_all = conclude([c.report for c in candidates], [c.out_of_fold for c in candidates], "any")

    assert (board.recommended, board.guaranteed) == ("scorecard", ("scorecard",))
    assert "whose shapes are guaranteed" in board.why
    assert among_all.recommended == "gbdt"
    assert "not guaranteed" in among_all.why
    assert among_all.guarantee_cost == board.guarantee_cost


def test_the_cost_is_the_gap_on_the_validation_rows_and_names_its_field(job):
    candidates, board = job
    card, trees = (auc(c.validation_set.outcome, c.validation_set.pd) for c in candidates)
    cost = board.guarantee_cost

    assert cost.auc.difference == pytest.approx(trees - card)
    assert 0 < cost.auc.low < cost.auc.difference < cost.auc.high
    assert list(cost.fields) == ["amount"]
    assert cost.fields["amount"].difference == pytest.approx(cost.auc.difference, rel=0.4)
    assert "'amount'" in cost.sentence and '"free" under `monotone`' in cost.sentence


def test_freeing_that_field_wins_the_cost_back(job):
    spec = request(algorithms=["scorecard"], monotone={"amount": "free"})
    (freed,), board = train(with_pockets(), spec)

    gain = freed.report.metrics.auc - job[0][0].report.metrics.auc
    assert gain > job[1].guarantee_cost.auc.difference / 2
    assert "does not cover 'amount'" in board.why


def test_the_field_is_named_without_a_refit_too():
    _, board = train(with_pockets(), request(algorithms=BOTH, refit=False))

    assert list(board.guarantee_cost.fields) == ["amount"]


def test_no_field_is_blamed_where_the_truth_has_the_shapes():
    candidates, board = train(as_table(loans()), request(algorithms=BOTH))

    assert "costs nothing" in board.guarantee_cost.sentence
    assert candidates[0].report.shape_costs == {}


def test_a_job_without_a_guaranteed_version_recommends_among_the_rest():
    _, board = train(as_table(loans(200)), request(algorithms=["logistic"]))

    assert (board.recommended, board.guarantee_cost) == ("logistic", None)
    assert "No model of this job has guaranteed shapes" in board.why
