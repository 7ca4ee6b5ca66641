"""Logistic regression on many columns, where no matrix of columns by columns is affordable."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from riskplane.models.estimators.logistic import fit_logistic


def regression(rows, columns):
    """Columns that are correlated, off centre and on unlike scales."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    y = (random.random(rows) < expit(X[:, :5] @ random.normal(size=5) - 1)).astype(int)
    return (X + 2) * random.uniform(0.1, 3, columns), y, random.uniform(0.2, 3, rows)


def test_a_wide_fit_agrees_with_scikit_learn():
    X, y, weight = regression(500, 300)
    reference = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y, weight)
    line = fit_logistic(X, y, weight, ridge=10.0)
    pd = expit(X @ line.coefficients + line.intercept)
    assert pd == pytest.approx(reference.predict_proba(X)[:, 1], abs=1e-3)


def test_a_wide_fit_with_signs_meets_the_conditions_of_a_constrained_minimum():
    X, y, weight = regression(500, 300)
    signs = np.arange(300) % 3 - 1
    b, intercept = fit_logistic(X, y, weight, 10.0, signs)
    gradient = (weight * (expit(X @ b + intercept) - y)) @ X + 10.0 * b
    held = b == 0
    assert (signs * b >= 0).all()
    assert held.sum() > 50
    assert gradient[~held] == pytest.approx(0, abs=0.05)
    assert (signs[held] * gradient[held] > -0.05).all()


def test_a_wide_fit_holds_no_square_matrix():
    X, y, weight = regression(60, 1_500)
    tracemalloc.start()
    fit_logistic(X, y, weight, ridge=10.0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 1_500**2 / 4
