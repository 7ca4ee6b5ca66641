"""What is drawn from a version's evidence: curves and the cut-off table."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from riskplane.app.web.dashboard.formats import distinct_percents
from riskplane.models.errors import InputError
from riskplane.models.evaluation import curves
from riskplane.models.evaluation.cutoffs import cutoff_table
from riskplane.models.evaluation.groups import groups_of
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.outputs import DEFAULT
from riskplane.models.outputs.rating import RatingOutput
from riskplane.models.policy import PointsScale, Policy

approx = pytest.approx


def validation_rows(rows, weighted=True):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1.5, 1.2, (rows, 1))
    outcome = (rng.random(rows) < expit(log_odds[:, 0])).astype(int)
    return ValidationSet(DEFAULT, log_odds, outcome, rng.random(rows) if weighted else None)


@pytest.mark.parametrize("weight", [None, np.array([1, 2.5, 1])])
@pytest.mark.parametrize("names", [[], ["../性别", "weight"]])
def test_evidence_survives_storage(weight, names):
    groups = {name: groups_of(pl.Series(["女", None, "男"])) for name in names}
    stored = ValidationSet(
        DEFAULT, np.array([[0.1], [-2], [3]]), np.array([0, 0, 1]), weight, groups
    ).to_bytes()
    loaded = ValidationSet.from_bytes(stored, DEFAULT)
    assert (loaded.log_odds.tolist(), loaded.outcome.tolist()) == ([[0.1], [-2], [3]], [0, 0, 1])
    np.testing.assert_equal(loaded.weight, weight)
    assert {name: [g.labels[code] for code in g.codes] for name, g in loaded.groups.items()} == {
        name: ["女", "(missing)", "男"] for name in names
    }


def test_the_roc_curve_matches_scikit_learn_and_thins_without_losing_area():
    validation_set = validation_rows(3000)
    x, y, _ = sk.roc_curve(
        validation_set.outcome,
        validation_set.pd,
        sample_weight=validation_set.weight,
        drop_intermediate=False,
    )
    whole, thin = (
        np.array(
            [(p.false_positive_rate, p.true_positive_rate) for p in curves.roc(validation_set, n)]
        )
        for n in (5000, 100)
    )
    assert whole == approx(np.column_stack([x, y]))
    assert len(thin) <= 100
    assert thin[[0, -1]].tolist() == [[0, 0], [1, 1]]
    assert sk.auc(*thin.T) == approx(sk.auc(x, y), abs=1e-3)


def test_the_calibration_curve_matches_scikit_learn():
    validation_set = validation_rows(1000, weighted=False)
    rates, pds = calibration_curve(
        validation_set.outcome, validation_set.pd, n_bins=10, strategy="quantile"
    )
    bins = curves.calibration(validation_set)
    assert [b.default_rate for b in bins] == approx(rates)
    assert [b.mean_pd for b in bins] == approx(pds)


def test_score_bands_hold_every_row_with_defaults_at_the_low_end():
    validation_set = ValidationSet(
        DEFAULT, logit([[1 / 51]] * 4 + [[1 / 26]] * 4), np.array([0] * 5 + [1] * 3)
    )
    low, high = curves.score_distribution(validation_set, PointsScale(), bands=2)
    assert (low.low, low.high, high.high) == approx((580, 590, 600))
    assert (low.share_of_bads, low.share_of_goods, high.share_of_goods) == approx((1, 0.2, 0.8))


def test_scores_that_differ_only_by_rounding_share_a_band():
    validation_set = ValidationSet(DEFAULT, -1.2 + 1e-14 * np.arange(6)[:, None], np.arange(6) % 2)
    bands = curves.score_distribution(validation_set, PointsScale())
    assert max(band.share_of_bads for band in bands) == approx(1)


def test_each_cutoff_row_is_what_that_policy_would_have_done():
    validation_set, policy = validation_rows(400), Policy(approve_max_pd=0.1, cost_ratio=4)
    table, bad, weight = (
        cutoff_table(validation_set, policy),
        validation_set.outcome == 1,
        validation_set.weight,
    )
    for row in table:
        rule = Policy(decline_above_pd=row.max_pd)
        approved = validation_set.pd <= rule.approve_cutoff
        losses = 4 * (approved & bad) + (~approved & ~bad)
        assert row.approval_rate == approx(np.average(approved, weights=weight))
        assert row.bad_rate == approx(np.average(bad[approved], weights=weight[approved]))
        assert row.defaults_avoided == approx(np.average(~approved[bad], weights=weight[bad]))
        assert row.cost == approx(np.average(losses, weights=weight))
    marked = {mark: row for row in table for mark in row.marks}
    assert (marked["approve"].max_pd, marked["decline"].max_pd) == (0.1, 0.2)
    assert marked["lowest_cost"].cost == min(row.cost for row in table)


@pytest.mark.parametrize("spread", [1, 0.01])
def test_a_cutoff_typed_as_the_page_writes_it_approves_what_its_row_says(spread):
    rng = np.random.default_rng(0)
    tied = rng.choice(rng.normal(-4, spread, 12), (500, 1))
    validation_set = ValidationSet(DEFAULT, tied, np.arange(500) % 2)
    table = cutoff_table(validation_set, Policy(decline_above_pd=0.2))

    assert len(table) > 10
    for row, written in zip(table, distinct_percents([one.max_pd for one in table]), strict=True):
        typed = float(written.removesuffix("%")) / 100
        assert row.approval_rate == approx((validation_set.pd <= typed).mean())


def test_a_policy_that_approves_nobody_has_no_bad_rate():
    first = cutoff_table(validation_rows(100), Policy(decline_above_pd=0))[0]
    assert (first.approval_rate, first.bad_rate, first.min_score) == (0, None, None)


def test_a_rating_model_has_no_cutoffs():
    with pytest.raises(InputError, match="rating model"):
        cutoff_table(
            ValidationSet(RatingOutput(("A", "B", "C")), np.eye(3), np.arange(3)), Policy()
        )
