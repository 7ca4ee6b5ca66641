"""Stochastic variance-reduced gradient descent on MMSVM's objective: the paper's solver."""

import math

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.compiling import compiled
from riskplane.models.numerics.kernel import row_blocks
from riskplane.models.numerics.magnified_margin import MarginProblem
from riskplane.models.numerics.solving import Solution, warn_capped


def minimise_by_svrg(
    problem: MarginProblem, max_iter: int, tol: float, random: np.random.RandomState
) -> Solution:
    """Run epochs of 2n steps on lam F, the mean of lam |t|^2/2 + r_i^2. lam = 1 / sum(cost).

    |(r^2)''| <= 2 + W/2 bounds every row's curvature by L. An epoch's result is kept only if it
    beats one gradient step of 1/L, so each epoch lowers lam F by at least |gradient|^2 / (2L).
    """
    design, count = problem.design, len(problem.design)
    ridge = 1 / problem.cost.sum()
    weighted = np.flatnonzero(problem.cost)
    longest = max(
        (design.take(weighted[block]) ** 2).sum(axis=1).max() for block in row_blocks(len(weighted))
    )
    lipschitz = ridge + (2 + problem.cap / 2) * longest
    small = problem.small_gradient(tol)

    plane = np.zeros(design.width)
    objectives = [problem.objective(plane, design.times(plane))]
    while True:
        first, _ = problem.derivatives(design.times(plane))
        gradient = problem.gradient(plane, first)
        if np.linalg.norm(gradient) <= small:
            break
        if len(objectives) > max_iter:
            warn_capped("SVRG", max_iter)
            break
        picks = random.choice(count, size=2 * count, p=ridge * problem.cost)
        stochastic = plane.copy()
        # A block at a time, since Z may be too large to hold.
        for rows in (picks[block] for block in row_blocks(len(picks))):
            _descend(
                stochastic,
                design.take(rows),
                problem.signs[rows],
                problem.margins[rows],
                problem.cap,
                ridge,
                plane,
                first[rows],
                ridge * gradient,
                1 / lipschitz,
            )
        candidates = [stochastic, plane - ridge * gradient / lipschitz]
        values = [problem.objective(candidate, design.times(candidate)) for candidate in candidates]
        plane = candidates[int(np.nanargmin(values))]
        objectives.append(float(np.nanmin(values)))
    return Solution(plane, objectives, max(1, len(objectives) - 1))


@compiled(fastmath={"reassoc", "contract"})
def _descend(
    plane: Floats,
    features: Floats,
    signs: Floats,
    margins: Floats,
    cap: float,
    ridge: float,
    anchor: Floats,
    anchor_derivatives: Floats,
    anchor_gradient: Floats,
    rate: float,
) -> None:
    """Step v <- v - rate (g_i(v) - g_i(anchor) + mean gradient at the anchor), for each row i."""
    for i in range(len(features)):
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
