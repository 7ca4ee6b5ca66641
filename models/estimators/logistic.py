"""Penalised logistic regression whose coefficients can be held to a sign.

With f = X b + b0, it minimises

    sum_i w_i (ln(1 + exp(f_i)) - y_i f_i) + ridge/2 |b - centre|^2,   subject to s_j b_j >= 0.

scikit-learn offers neither the signs, which scorecards, blends and monotone fields need, nor
the centre, which says what a blend or a calibration falls back on when rows are few.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import lsq_linear
from scipy.special import expit, logit

from riskplane.models.arrays import Floats, Integers

_MOST_STEPS = 100
_TOLERANCE = 1e-7
_BLOCK_ROWS = 8_192


class Line(NamedTuple):
    coefficients: Floats
    intercept: float


def fit_logistic(
    X: Floats,
    y: Integers,
    weight: Floats,
    ridge: float,
    signs: Integers | None = None,
    centre: Floats | float = 0.0,
    start: Line | None = None,
) -> Line:
    """Newton's method. A sign is 1, -1, or 0 for a free coefficient; `start` must obey them."""
    width = X.shape[1]
    signs = np.append(np.zeros(width, dtype=np.int64) if signs is None else signs, 0)
    penalty = np.append(np.full(width, ridge), 1e-10)
    centres = np.append(np.broadcast_to(centre, width), 0.0)

    def evaluate(point: Floats) -> tuple[float, Floats]:
        log_odds = X @ point[:-1] + point[-1]
        loss = weight @ (softplus(log_odds) - y * log_odds)
        return loss + penalty @ (point - centres) ** 2 / 2, log_odds

    start = start or Line(np.zeros(width), logit(np.average(y, weights=weight)))
    point = np.append(*start)
    objective, log_odds = evaluate(point)
    for _ in range(_MOST_STEPS):
        pd = expit(log_odds)
        residual = weight * (pd - y)
        gradient = np.append(residual @ X, residual.sum()) + penalty * (point - centres)
        hessian = _gram(X, weight * pd * (1 - pd)) + np.diag(penalty)
        step = _newton_target(hessian, gradient, point, signs) - point
        promised = -gradient @ step
        if promised <= _TOLERANCE * objective:
            point = point + step
            break
        # Armijo's rule. Both ends of the step obey the signs, so every point between does.
        for length in 0.5 ** np.arange(40):
            value, log_odds = evaluate(point + length * step)
            if value <= objective - 1e-4 * length * promised:
                break
        point, objective = point + length * step, value
    return Line(np.where(signs * point < 0, 0.0, point)[:-1], float(point[-1]))


def fit_multinomial(X: Floats, y: Integers, weight: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Softmax regression's weights (columns, classes) and intercepts (classes,)."""
    # Imported here because it takes longer to load than most binary fits take to run.
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=1 / ridge, solver="newton-cg", max_iter=200)
    model.fit(X, y, sample_weight=weight)
    if len(model.classes_) == 2:
        return model.coef_.T * [-0.5, 0.5], model.intercept_ * [-0.5, 0.5]
    return model.coef_.T, model.intercept_


def softplus(values: Floats) -> Floats:
    """ln(1 + exp(x)), several times faster than `np.logaddexp`."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def _gram(X: Floats, weight: Floats) -> Floats:
    """Z' diag(weight) Z for Z = (X, 1), without a second copy of X."""
    gram = np.zeros((X.shape[1] + 1,) * 2)
    for start in range(0, len(X), _BLOCK_ROWS):
        root = np.sqrt(weight[start : start + _BLOCK_ROWS, None])
        block = np.hstack([X[start : start + _BLOCK_ROWS] * root, root])
        gram += block.T @ block
    return gram


def _newton_target(hessian: Floats, gradient: Floats, point: Floats, signs: Integers) -> Floats:
    """The minimum of the quadratic model among the points that obey the signs."""
    # The jitter keeps the factor real when large weights swamp the ridge on collinear columns.
    root = cholesky(hessian + 1e-12 * np.diag(hessian.diagonal()))
    free = point - cho_solve((root, False), gradient)
    if (signs * free >= 0).all():
        return free
    # With H = R'R, the model is |R b - (R point - R^-T gradient)|^2 / 2 plus a constant.
    target = root @ point - solve_triangular(root, gradient, trans="T")
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return lsq_linear(root, target, bounds, method="bvls").x
