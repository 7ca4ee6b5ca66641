"""Solvers for RLS-GNHSVM's problem in the sum u of its two planes.

    J(u) = u'Mu/2 + c/2 sum weight_i loss(z_i . u - y_i),  with the Huber or the ramp loss

The ramp is not convex, and at u = 0 it finds every row an outlier, so both routes start it from
the Huber solution.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.numerics.design import Design
from riskplane.models.numerics.losses import excess, huber_loss, ramp_loss
from riskplane.models.numerics.newton import Iterate
from riskplane.models.numerics.qp import DeadZoneDual
from riskplane.models.numerics.solving import Solution, capped_steps

Loss = Callable[[Floats, float, float], Floats]


@dataclass(frozen=True, eq=False)
class DeadZoneProblem:
    design: Design
    penalty: Floats
    targets: Floats
    weight: Floats
    c: float
    eps: float
    t: float

    def objective(self, loss: Loss, plane: Floats, scores: Floats) -> float:
        losses = loss(scores - self.targets, self.eps, self.t)
        return float(plane @ self.penalty @ plane + self.c * self.weight @ losses) / 2

    def derivative(self, scores: Floats) -> Floats:
        """Differentiate weight/2 * huber_loss(f - y), which is the loss that Newton steps see."""
        return self.weight * excess((scores - self.targets).clip(-self.t, self.t), self.eps)

    def pieces(self, scores: Floats) -> tuple[Floats, Floats]:
        residuals = scores - self.targets
        size = np.abs(residuals)
        quadratic = (size >= self.eps) & (size <= self.t)
        at_zero = -self.weight * (self.targets + np.sign(residuals) * self.eps)
        return self.weight * quadratic, np.where(quadratic, at_zero, self.derivative(scores))

    def huber_by_newton(self, point: Iterate, max_iter: int) -> tuple[Solution, Iterate]:
        # Dividing M by c, and not multiplying the loss, lets another c reuse the iterate's sums.
        penalty = self.penalty / self.c
        objectives = [self.objective(huber_loss, point.plane, point.scores)]
        for _ in capped_steps("Newton's method", max_iter):
            point = point.step(penalty, self)
            objectives.append(self.objective(huber_loss, point.plane, point.scores))
            if point.optimal:
                break
        return Solution(point.plane, objectives, len(objectives) - 1), point

    def ramp_by_newton(self, point: Iterate, max_iter: int, tol: float) -> tuple[Solution, Iterate]:
        """Drop the rows beyond t and take a step on the rest, until that changes nothing.

        Charging the dropped rows the cap and the others I_eps bounds J from above and touches it
        at the current point, so J never rises.
        """
        penalty = self.penalty / self.c
        objectives = [self.objective(ramp_loss, point.plane, point.scores)]
        for _ in capped_steps("The ramp iteration", max_iter):
            kept = np.abs(point.scores - self.targets) <= self.t
            point = point.step(penalty, replace(self, weight=self.weight * kept, t=np.inf))
            objectives.append(self.objective(ramp_loss, point.plane, point.scores))
            settled = np.array_equal(kept, np.abs(point.scores - self.targets) <= self.t)
            # In a large table a few rows cross t at every step, long after it has ceased to matter.
            stalled = objectives[-2] - objectives[-1] <= tol * objectives[-1]
            if (point.optimal and settled) or (stalled and not settled):
                break
        return Solution(point.plane, objectives, len(objectives) - 1), point

    def by_cccp(self, *, ramp: bool, max_iter: int, tol: float) -> Solution:
        """Follow the paper: linearise the loss's concave part as theta, solve a QP, repeat."""
        cost = self.c * self.weight
        dual = DeadZoneDual(self.design, self.penalty, self.targets, cost, self.eps)

        def descend(plane: Floats, loss: Loss, slope: Callable[[Floats], Floats]) -> Solution:
            scores = self.design.times(plane)
            objectives = [self.objective(loss, plane, scores)]
            for _ in capped_steps("The concave-convex procedure", max_iter):
                before = slope(scores - self.targets)
                plane = dual.plane(theta=cost * before)
                scores = self.design.times(plane)
                objectives.append(self.objective(loss, plane, scores))
                if np.abs(slope(scores - self.targets) - before).max() <= tol:
                    break
            return Solution(plane, objectives, len(objectives) - 1)

        huber = descend(dual.plane(np.zeros_like(cost)), huber_loss, lambda r: excess(r, self.t))
        if not ramp:
            return huber
        return descend(huber.plane, ramp_loss, lambda r: excess(r, self.eps) * (np.abs(r) > self.t))
