"""Solvers for  u'Mu/2 + sum cost_i loss(h_i),  where h_i = max(0, 1 - y_i z_i . u).

The loss is h itself or the bounded, rescaled hinge. liblinear solves the first, but it has no
warm start for the second's rounds, no free bias, and needs all of Z in memory twice over.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.numerics.design import Design
from riskplane.models.numerics.losses import hinge_loss, rescaled_hinge_loss
from riskplane.models.numerics.newton import Iterate
from riskplane.models.numerics.qp import hinge_dual
from riskplane.models.numerics.solving import Solution, capped_steps, warn_capped

# A sharper corner needs fewer multiplier updates, but more Newton steps for each.
COLD_SHARPNESS = 0.5
WARM_SHARPNESS = 32.0
SHARPNESS_GROWTH = 4.0
MAX_SHARPNESS = 1e5
# Keeps Newton's equations regular while no row is on the margin. Its effect is below any `tol`.
FREE_BIAS_RIDGE = 1e-10
# A row's score carries about this much rounding error, which no certificate can get below.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class HingeProblem:
    design: Design
    penalty: Floats
    signs: Floats
    cost: Floats
    free_bias: bool = False

    @classmethod
    def classic(cls, design: Design, signs: Floats, cost: Floats) -> "HingeProblem":
        """Return the textbook SVM's problem: |w|^2/2, and a bias that is not regularised."""
        ridge = np.append(np.ones(design.width - 1), FREE_BIAS_RIDGE)
        return cls(design, np.diag(ridge), signs, cost, free_bias=True)

    def objective(self, plane: Floats, losses: Floats) -> float:
        return float(plane @ self.penalty @ plane / 2 + self.cost @ losses)

    def hinges(self, plane: Floats) -> Floats:
        return hinge_loss(self.design.times(plane), self.signs)


@dataclass(frozen=True, eq=False)
class _AugmentedHinge:
    """The hinge's augmented Lagrangian: a hinge whose corner is rounded over 1/sharpness.

    max over a in [0, 1] of  cost * (a (1 - y f) - (a - anchor)^2 / (2 sharpness))
    """

    signs: Floats
    cost: Floats
    anchor: Floats
    sharpness: float

    def multipliers(self, scores: Floats) -> Floats:
        """Return the a that attains the maximum."""
        return (self.anchor + self.sharpness * (1 - self.signs * scores)).clip(0.0, 1.0)

    def derivative(self, scores: Floats) -> Floats:
        return -self.cost * self.signs * self.multipliers(scores)

    def pieces(self, scores: Floats) -> tuple[Floats, Floats]:
        multipliers = self.multipliers(scores)
        corner = (multipliers > 0) & (multipliers < 1)
        at_zero = np.where(corner, self.anchor + self.sharpness, multipliers)
        return self.cost * self.sharpness * corner, -self.cost * self.signs * at_zero


@dataclass(eq=False)
class HingeSolver:
    """A solver of hinge problems on one design, which warm-starts each from the last."""

    method: str
    max_iter: int
    tol: float
    _last: tuple[Iterate, Floats] | None = field(default=None, init=False)

    def solve(self, problem: HingeProblem) -> Solution:
        if self.method == "newton":
            return self._by_multipliers(problem)
        design, signs, cost = problem.design, problem.signs, problem.cost
        plane = hinge_dual(design, problem.penalty, signs, cost, free_bias=problem.free_bias)
        return Solution(plane, [problem.objective(plane, problem.hinges(plane))])

    def _by_multipliers(self, problem: HingeProblem) -> Solution:
        """Use the augmented Lagrangian method: minimise a rounded hinge, then move the rounding.

        At each inner minimum M u = Z'(cost y a), so cost * a is a feasible dual point, and the
        duality gap is sum cost_i (h_i - a_i (1 - y_i f_i)). That certifies the answer.
        """
        design, steps = problem.design, 0
        point, multipliers = self._last or (
            Iterate.at(design, np.zeros(design.width)),
            np.zeros(len(design)),
        )
        sharpness = WARM_SHARPNESS if self._last else COLD_SHARPNESS
        loss = _AugmentedHinge(problem.signs, problem.cost, multipliers, sharpness)
        while True:
            point, steps = point.step(problem.penalty, loss), steps + 1
            if not point.optimal and steps < self.max_iter:
                continue
            multipliers = loss.multipliers(point.scores)
            hinges = hinge_loss(point.scores, problem.signs)
            objective = problem.objective(point.plane, hinges)
            gap = problem.cost @ (hinges - multipliers * (1 - problem.signs * point.scores))
            if point.optimal and gap <= self.tol * objective + problem.cost.sum() * ROUNDING:
                break
            if steps == self.max_iter:
                warn_capped("Newton's method", self.max_iter)
                break
            sharpness = min(SHARPNESS_GROWTH * loss.sharpness, MAX_SHARPNESS)
            loss = replace(loss, anchor=multipliers, sharpness=sharpness)
        self._last = point, multipliers
        return Solution(point.plane, [objective], steps)


def half_quadratic(
    problem: HingeProblem, solver: HingeSolver, eta: float, max_rounds: int, weight_tol: float
) -> Solution:
    """Minimise the rescaled hinge as a series of hinge problems with reweighted rows.

    The loss is concave in h, so its tangent  beta eta exp(-eta h0) h + constant  lies above it,
    and no round can raise the objective. beta = 1 / (1 - exp(-eta)).
    """
    slope_at_zero = -eta / np.expm1(-eta) if eta else 1.0
    weights = np.ones(len(problem.cost))
    objectives = []
    for _ in capped_steps("The half-quadratic iteration", max_rounds, "max_rounds"):
        cost = problem.cost * slope_at_zero * np.maximum(weights, 1e-12)
        plane = solver.solve(replace(problem, cost=cost)).plane
        hinges = problem.hinges(plane)
        objectives.append(problem.objective(plane, rescaled_hinge_loss(hinges, eta)))
        previous, weights = weights, np.exp(-eta * hinges)
        if np.abs(weights - previous)[problem.cost > 0].max() < weight_tol:
            break
    return Solution(plane, objectives, len(objectives))
