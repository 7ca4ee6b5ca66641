"""The points table, and the solver beneath it."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from riskplane.models.estimators.logistic import fit_logistic
from riskplane.models.estimators.points import BinnedColumns
from riskplane.models.policy import PointsScale
from tests.training.tables import fitted, is_bad, loans, log_odds_of

LOANS, SCALE = loans(1_500), PointsScale()


def holds(label, value):
    """Read a bin's label as a person would."""
    if value is None or isinstance(value, str):
        return ("(missing)" if value is None else value) in label.split(", ")
    low, high = re.match(r"(\S+) (?:to|and)", label), re.search(r"under (\S+)", label)
    is_range = low or high or label == "any value"
    return is_range and (not low or value >= float(low[1])) and (not high or value < float(high[1]))


def test_the_points_table_adds_up_to_the_score():
    candidate, applicants = fitted(LOANS, "scorecard"), loans(200, seed=1).drop("status")
    card = candidate.report.scorecard
    for applicant, (log_odds,) in zip(
        applicants.to_dicts(), log_odds_of(candidate, applicants), strict=True
    ):
        points = [
            one.points(SCALE)
            for name, value in applicant.items()
            for one in card.fields[name]
            if holds(one.label, value)
        ]
        assert len(points) == len(applicant)
        assert card.base_points(SCALE) + sum(points) == pytest.approx(SCALE.score(log_odds))


def test_missing_values_that_predict_default_lose_points():
    *amounts, missing = fitted(LOANS, "scorecard").report.scorecard.fields["income"]
    assert (missing.label, missing.rows) == ("(missing)", LOANS["income"].null_count())
    assert missing.points(SCALE) < min(one.points(SCALE) for one in amounts) - 20


def test_a_worse_bin_never_earns_more_points_beside_near_duplicates():
    random = np.random.default_rng(0)
    # Given debt, a higher echo means a safer loan, which would turn a free coefficient round.
    echo = LOANS["debt"] + random.normal(0, 0.05, 1_500) - 0.05 * is_bad(LOANS)
    on_the_card = {key: [0.25, 0.4, 0.6] for key in ["debt", "echo"]}
    card = fitted(LOANS.with_columns(echo=echo), "scorecard", bins=on_the_card).report.scorecard
    for name in ("debt", "echo", "arrears"):
        ranges = card.fields[name][:-1]
        assert len(ranges) > 2
        assert np.all(np.diff([one.default_rate for one in ranges]) > 0)
        assert np.all(np.diff([one.points(SCALE) for one in ranges]) <= 0)


@pytest.mark.parametrize("algorithm", ["scorecard", "logistic", "gbdt", "rls_gnhsvm"])
def test_a_bin_of_only_bads_and_an_extreme_applicant_stay_finite(algorithm):
    frame = loans(300).with_columns(status=pl.when(pl.col("debt") > 0.5).then(pl.lit("bad")))
    candidate = fitted(frame.with_columns(pl.col("status").fill_null("good")), algorithm)
    extreme = frame.head(2).with_columns(debt=pl.Series([1e300, -1e300]), home=pl.lit("castle"))
    riskiest, safest = log_odds_of(candidate, extreme)[:, 0]
    assert -100 < safest < 0 < riskiest < 100


def test_a_high_bin_ridge_keeps_points_in_proportion_to_the_weights_of_evidence():
    def spread(bin_ridge):
        candidate = fitted(LOANS, "scorecard", params={"scorecard": {"bin_ridge": bin_ridge}})
        bins = candidate.report.scorecard.fields["debt"][:-1]
        rows, rates = np.array([(one.rows, one.default_rate) for one in bins]).T
        average = is_bad(LOANS).mean()
        smoothed = logit((rows * rates + 12 * average) / (rows + 12)) - logit(average)
        return np.ptp([one.log_odds for one in bins] / smoothed)

    assert spread(1e9) < 1e-4 < spread(30)


@pytest.mark.parametrize("seed", range(3))
def test_refined_points_agree_with_a_constrained_optimiser(seed):
    X, y, weight = regression(seed)
    bins = np.column_stack([np.digitize(x, np.quantile(x, [0.25, 0.5, 0.75])) for x in X.T[:2]])
    columns = bins - 1.5
    line = fit_logistic(columns, y, weight, 1.0, np.ones(2, dtype=int))
    centres = np.outer(line.coefficients, np.arange(4) - 1.5)

    def objective(flat):
        points = flat.reshape(2, 4)
        log_odds = line.intercept + points[0, bins[:, 0]] + points[1, bins[:, 1]]
        penalty = ((points - centres) ** 2).sum()
        return weight @ (np.logaddexp(0, log_odds) - y * log_odds) + penalty

    rising = {"type": "ineq", "fun": lambda flat: np.diff(flat.reshape(2, 4)).ravel()}
    reference = minimize(objective, centres.ravel(), constraints=rising, tol=1e-12)
    curves = BinnedColumns(columns, y, weight).refine(line, ridge=2.0, cycles=200)
    assert np.ravel([curve.log_odds for curve in curves]) == pytest.approx(reference.x, abs=1e-4)


def regression(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(80, 4)) @ random.normal(size=(4, 4))
    y = (random.random(80) < expit(X @ random.normal(size=4))).astype(int)
    return X, y, random.uniform(0.2, 3, 80)


def test_without_signs_the_solver_agrees_with_scikit_learn():
    X, y, weight = regression(0)
    reference = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X, y, weight)
    line = fit_logistic(X, y, weight, ridge=2.0)
    assert np.append(*line) == pytest.approx([*reference.coef_[0], *reference.intercept_], abs=1e-6)


@given(st.integers(0, 50), st.lists(st.sampled_from([-1, 0, 1]), min_size=4, max_size=4))
def test_with_signs_the_solver_agrees_with_a_bounded_optimiser(seed, signs):
    X, y, weight = regression(seed)

    def objective(point):
        log_odds = X @ point[:-1] + point[-1]
        penalty = ((point[:-1] - 0.25) ** 2).sum() / 2
        return weight @ (np.logaddexp(0, log_odds) - y * log_odds) + penalty

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (*signs, 0)]
    reference = minimize(objective, np.zeros(5), bounds=bounds, tol=1e-12)
    line = fit_logistic(X, y, weight, 1.0, np.array(signs), centre=0.25)
    assert (line.coefficients * signs >= 0).all()
    assert np.append(*line) == pytest.approx(reference.x, abs=1e-3)
