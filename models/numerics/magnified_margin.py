"""MMSVM's objective, and its minimisation by Newton's method.

    F(t) = |t|^2/2 + C sum weight_i r(u_i)^2,    u_i = m_i - y_i z_i . t
    r(u) = softplus(u) - softplus(u - W)

r is a smooth hinge that levels off at W, so F is smooth but not convex.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from riskplane.models.arrays import Floats
from riskplane.models.numerics.design import Design
from riskplane.models.numerics.solving import Solution, solve_positive, warn_capped

ARMIJO_SHARE = 1e-4
MAX_HALVINGS = 40


@dataclass(frozen=True, eq=False)
class MarginProblem:
    design: Design
    signs: Floats
    cost: Floats  # C * weight
    margins: Floats  # m, for each row
    cap: float  # W

    def objective(self, plane: Floats, scores: Floats) -> float:
        loss = self._capped(self.margins - self.signs * scores)
        return float(plane @ plane / 2 + self.cost @ loss**2)

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the first and second derivatives of each row's r^2 in its score."""
        shortfall = self.margins - self.signs * scores
        rise, fall = expit(shortfall), expit(shortfall - self.cap)
        r, slope, bend = self._capped(shortfall), rise - fall, rise * (1 - rise) - fall * (1 - fall)
        return -2 * self.signs * r * slope, 2 * (slope**2 + r * bend)

    def gradient(self, plane: Floats, first_derivatives: Floats) -> Floats:
        return plane + self.design.row_sum(self.cost * first_derivatives)

    def small_gradient(self, tol: float) -> float:
        """Return the norm below which a gradient counts as zero."""
        first, _ = self.derivatives(np.zeros(len(self.design)))
        at_origin = self.gradient(np.zeros(self.design.width), first)
        return tol * max(1.0, float(np.linalg.norm(at_origin)))

    def _capped(self, shortfall: Floats) -> Floats:
        return np.logaddexp(0, shortfall) - np.logaddexp(0, shortfall - self.cap)


def minimise_by_newton(problem: MarginProblem, max_iter: int, tol: float) -> Solution:
    """Take Newton steps from t = 0 by Armijo's rule, leaving out rows of negative curvature."""
    design, small = problem.design, problem.small_gradient(tol)
    plane, scores = np.zeros(design.width), np.zeros(len(design))
    objectives = [problem.objective(plane, scores)]
    while True:
        first, second = problem.derivatives(scores)
        gradient = problem.gradient(plane, first)
        if np.linalg.norm(gradient) <= small:
            break
        if len(objectives) > max_iter:
            warn_capped("Newton's method", max_iter)
            break
        hessian = np.eye(design.width) + design.gram(problem.cost * np.maximum(second, 0))
        step = solve_positive(hessian, -gradient)
        change = design.times(step)
        for _ in range(MAX_HALVINGS):
            objective = problem.objective(plane + step, scores + change)
            if objective <= objectives[-1] + ARMIJO_SHARE * gradient @ step:
                break
            step, change = step / 2, change / 2
        else:
            break  # What is left to gain is below F's rounding error.
        plane, scores = plane + step, scores + change
        objectives.append(objective)
    return Solution(plane, objectives, max(1, len(objectives) - 1))
