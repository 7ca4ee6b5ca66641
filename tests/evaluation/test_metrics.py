import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit, softmax
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from riskplane.models.errors import InputError
from riskplane.models.metrics.ranking import RankedRows, auc, compare_auc
from riskplane.models.outputs.default import binary_metrics
from riskplane.models.outputs.rating import rating_metrics

approx = pytest.approx


def loans(rows, seed=0):
    rng = np.random.default_rng(seed)
    pd = expit(rng.normal(-1, 1.2, rows)).round(2).clip(0.01, 0.99)
    return (rng.random(rows) < pd).astype(int), pd, rng.integers(1, 5, rows).astype(float)


def delong_by_pairs(outcome, *risks):
    """The AUCs and their covariance, from every pair of a default and a good loan."""
    wins = np.array(
        [(np.sign(r[outcome == 1, None] - r[None, outcome == 0]) + 1) / 2 for r in risks]
    )
    _, bads, goods = wins.shape
    covariance = np.cov(wins.mean(axis=2)) / bads + np.cov(wins.mean(axis=1)) / goods
    return wins.mean(axis=(1, 2)), covariance


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 3)), min_size=2))
def test_auc_is_the_weighted_share_of_pairs_in_the_right_order(rows):
    pairs = [
        (bad_weight * good_weight, (np.sign(bad_risk - good_risk) + 1) / 2)
        for is_bad, bad_risk, bad_weight in rows
        for also_bad, good_risk, good_weight in rows
        if is_bad and not also_bad
    ]
    assume(any(weight for weight, _ in pairs))
    weights, wins = zip(*pairs, strict=True)
    assert auc(*np.array(rows, dtype=float).T) == approx(np.average(wins, weights=weights))


def test_weighted_metrics_match_scikit_learn():
    outcome, pd, weight = loans(2000)
    found, flagged, w = (
        binary_metrics(outcome, pd, weight, 0.3),
        pd > 0.3,
        {"sample_weight": weight},
    )
    false_rate, true_rate, _ = sk.roc_curve(outcome, pd, **w)
    slope = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(pd)[:, None], outcome, **w).coef_
    assert found.auc == approx(sk.roc_auc_score(outcome, pd, **w))
    assert found.ks == approx((true_rate - false_rate).max())
    assert found.brier == approx(sk.brier_score_loss(outcome, pd, **w))
    assert found.log_loss == approx(sk.log_loss(outcome, pd, **w))
    assert found.precision == approx(sk.precision_score(outcome, flagged, **w))
    assert found.recall == approx(sk.recall_score(outcome, flagged, **w))
    assert found.f1 == approx(sk.f1_score(outcome, flagged, **w))
    assert found.accuracy == approx(sk.accuracy_score(outcome, flagged, **w))
    assert found.g_mean**2 == approx(sk.recall_score(outcome, flagged, average=None, **w).prod())
    assert found.calibration_slope == approx(slope.item(), rel=1e-5)


def test_a_weight_moves_estimates_as_repeated_rows_do():
    outcome, pd, weight = loans(300)
    repeated = (np.repeat(values, weight.astype(int)) for values in (outcome, pd))
    about_rows = {"auc_low", "auc_high", "rows", "defaults", "weighted"}
    assert binary_metrics(outcome, pd, weight, 0.3).model_dump(exclude=about_rows) == approx(
        binary_metrics(*repeated, None, 0.3).model_dump(exclude=about_rows)
    )


def test_the_scale_of_the_weights_changes_nothing():
    outcome, pd, weight = loans(300)
    assert binary_metrics(outcome, pd, weight * 1000, 0.3).model_dump() == approx(
        binary_metrics(outcome, pd, weight, 0.3).model_dump()
    )


def test_calibration_error_by_hand():
    # Half the rows say 10% and see 20%; the other half say 50% and see 20%.
    found = binary_metrics([1, 0, 0, 0, 0] * 2, [0.1] * 5 + [0.5] * 5, None, 0.3)
    assert found.calibration_error == approx((0.1 + 0.3) / 2)


def test_the_interval_has_delongs_variance():
    outcome, pd, _ = loans(400)
    (area,), variance = delong_by_pairs(outcome, pd)
    found = binary_metrics(outcome, pd, None, 0.3)
    expected = stats.norm(logit(area), np.sqrt(variance) / (area * (1 - area))).interval(0.95)
    assert (found.auc_low, found.auc_high) == approx(expit(expected))
    distinct, counts = np.unique([outcome, pd], axis=1, return_counts=True)
    counted = RankedRows.of(*distinct, counts)
    assert counted.counted_variance(counted.influence) == approx(variance)


def test_the_paired_test_has_delongs_covariance():
    outcome, pd, _ = loans(400)
    other = pd + np.random.default_rng(1).normal(0, 0.1, 400).round(1)
    (a, b), covariance = delong_by_pairs(outcome, pd, other)
    error = np.sqrt([1, -1] @ covariance @ [1, -1])
    found = compare_auc(outcome, pd, other)
    assert (found.low, found.high) == approx(stats.norm(a - b, error).interval(0.95))
    assert found.p_value == approx(2 * stats.norm.sf(abs(a - b) / error))


def test_the_weighted_interval_covers_the_true_auc_95_times_in_100():
    rng, outcome = np.random.default_rng(0), np.arange(400) % 4 == 0
    truth, covered = stats.norm.cdf(1 / np.sqrt(2)), []
    for _ in range(600):
        pd, weight = expit(rng.normal(outcome)), rng.exponential(size=400)
        found = binary_metrics(outcome, pd, weight, 0.5)
        covered.append(found.auc_low <= truth <= found.auc_high)
    assert 0.92 <= np.mean(covered) <= 0.975


def test_models_that_rank_alike_do_not_differ():
    outcome, pd, weight = loans(100)
    found = compare_auc(outcome, pd, logit(pd), weight)
    assert (found.difference, found.p_value) == (0, 1)


@pytest.mark.parametrize(
    ("pd", "area"), [([0, 0, 1, 1], 1), ([1, 1, 0, 0], 0), ([0.2, 0.2, 0.2, 0.2], 0.5)]
)
def test_extreme_and_constant_pds_have_finite_metrics_and_no_slope(pd, area):
    found = binary_metrics([0, 0, 1, 1], pd, None, 0.5)
    assert (found.auc, found.calibration_slope) == (area, None)


def test_one_default_says_nothing_about_the_auc():
    found = binary_metrics([0, 0, 1], [0.1, 0.2, 0.3], None, 0.5)
    assert (found.auc_low, found.auc_high, found.precision) == (0, 1, None)


def test_one_class_or_a_nan_is_refused():
    with pytest.raises(InputError, match="both defaults and good loans"):
        auc([0, 0], [0.1, 0.2])
    with pytest.raises(ValueError, match="NaN"):
        auc([0, 1], [0.1, np.nan])


def test_rating_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities, actual = softmax(rng.normal(size=(500, 4)), axis=1), rng.integers(0, 4, 500)
    weight, predicted = rng.random(500), probabilities.argmax(axis=1)
    found, w = rating_metrics(actual, probabilities, "ABCD", weight), {"sample_weight": weight}
    band = np.triu(np.tril(sk.confusion_matrix(actual, predicted, normalize="all", **w), 1), -1)
    assert found.accuracy == approx(sk.accuracy_score(actual, predicted, **w))
    assert found.within_one_notch == approx(band.sum())
    assert found.log_loss == approx(sk.log_loss(actual, probabilities, **w))
    assert found.brier == approx(sk.brier_score_loss(actual, probabilities, **w))
    assert found.confusion == sk.confusion_matrix(actual, predicted).tolist()


@pytest.mark.slow("process")
def test_evaluation_loads_no_slow_library():
    modules = "evaluation.curves", "evaluation.cutoffs", "evaluation.fairness", "outputs.rating"
    imports = [f"riskplane.models.{module}" for module in (*modules, "metrics.stability")]
    code = f"import sys, {', '.join(imports)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy.stats", "numba"}.intersection(loaded)
