"""Stochastic variance-reduced gradient descent on MMSVM's objective: the paper's solver."""

import math

import numpy as np
from numba import njit

from riskplane.models.arrays import Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.numerics.design import MAX_STORED_BYTES
from riskplane.models.numerics.magnified_margin import MarginProblem
from riskplane.models.numerics.solving import Solution, warn_capped


def minimise_by_svrg(
    problem: MarginProblem, max_iter: int, tol: float, random: np.random.RandomState
) -> Solution:
    """Epochs of 2n steps on lam F, the mean over rows of lam |t|^2/2 + r_i^2. lam = 1 / sum(cost).

    |(r^2)''| <= 2 + W/2 bounds every row's curvature by L. An epoch's result is kept only if it
    beats one gradient step of 1/L, so each epoch lowers lam F by at least |gradient|^2 / (2L).
    """
    design, count = problem.design, len(problem.design)
    most_rows = MAX_STORED_BYTES // (8 * design.width)
    if count > most_rows:
        raise InputError(
            f'solver="svrg" holds every row\'s features, so at this width it takes at most '
            f'{most_rows:,} rows, and there are {count:,}. solver="newton" has no such limit.'
        )
    features = design.take(np.arange(count))
    ridge = 1 / problem.cost.sum()
    lipschitz = ridge + (2 + problem.cap / 2) * (features[problem.cost > 0] ** 2).sum(axis=1).max()
    small = problem.small_gradient(tol)

    plane = np.zeros(design.width)
    objectives = [problem.objective(plane, features @ plane)]
    while True:
        first, _ = problem.derivatives(features @ plane)
        gradient = problem.gradient(plane, first)
        if np.linalg.norm(gradient) <= small:
            break
        if len(objectives) > max_iter:
            warn_capped("SVRG", max_iter)
            break
        stochastic = _epoch(
            features,
            problem.signs,
            problem.margins,
            problem.cap,
            ridge,
            plane,
            first,
            ridge * gradient,
            random.choice(count, size=2 * count, p=ridge * problem.cost),
            1 / lipschitz,
        )
        candidates = [stochastic, plane - ridge * gradient / lipschitz]
        values = [problem.objective(candidate, features @ candidate) for candidate in candidates]
        plane = candidates[int(np.nanargmin(values))]
        objectives.append(float(np.nanmin(values)))
    return Solution(plane, objectives, max(1, len(objectives) - 1))


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _epoch(
    features: Floats,
    signs: Floats,
    margins: Floats,
    cap: float,
    ridge: float,
    anchor: Floats,
    anchor_derivatives: Floats,
    anchor_gradient: Floats,
    picks: Integers,
    rate: float,
) -> Floats:
    """v <- v - rate (g_i(v) - g_i(anchor) + mean gradient at the anchor), for each picked i."""
    plane = anchor.copy()
    for i in picks:
        score = 0.0
        for j in range(len(plane)):
            score += features[i, j] * plane[j]
        shortfall = margins[i] - signs[i] * score
        r = np.logaddexp(0.0, shortfall) - np.logaddexp(0.0, shortfall - cap)
        # sigmoid(u) = (1 + tanh(u/2)) / 2, which cannot overflow
        slope = (math.tanh(shortfall / 2) - math.tanh((shortfall - cap) / 2)) / 2
        correction = -2 * signs[i] * r * slope - anchor_derivatives[i]
        for j in range(len(plane)):
            drift = ridge * (plane[j] - anchor[j]) + anchor_gradient[j]
            plane[j] -= rate * (correction * features[i, j] + drift)
    return plane
