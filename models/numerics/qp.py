"""The papers' dual quadratic programs, through qpsolvers.

They are dense in the number of rows. They are here as references for the fast solvers.
"""

import numpy as np
from qpsolvers import Problem, solve_problem

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.numerics.design import Design
from riskplane.models.numerics.solving import solve_positive


def hinge_dual(
    design: Design, penalty: Floats, signs: Floats, cost: Floats, *, free_bias: bool
) -> Floats:
    """Return the u that minimises u'Mu/2 + sum cost_i max(0, 1 - y_i z_i . u), from the dual

    maximise sum(a) - a'G M^-1 G'a / 2  over 0 <= a <= cost,  where G = diag(y) Z and u = M^-1 G'a.
    A free bias leaves Z and M, and returns as the multiplier of the constraint y'a = 0.
    """
    index = np.flatnonzero(cost)
    signed = signs[index, None] * design.take(index)
    if free_bias:
        signed, penalty = signed[:, :-1], penalty[:-1, :-1]
    to_plane = solve_positive(penalty, signed.T)
    dual, bias = _solve(
        signed @ to_plane,
        -np.ones(len(index)),
        lower=np.zeros(len(index)),
        upper=cost[index],
        orthogonal_to=signs[index] if free_bias else None,
    )
    return np.append(to_plane @ dual, bias)


class DeadZoneDual:
    """One round of the RLS-GNHSVM paper's concave-convex procedure. With Q = Z M^-1 Z':

    minimise (b + theta)'Q(b + theta)/2 + sum b_i^2 / (2 cost_i) - y'b + eps |b|_1  over b,
    and then u = M^-1 Z'(b + theta).

    The paper adds the constraint sum(b) = 0, which holds only where the bias is not regularised.
    """

    def __init__(
        self, design: Design, penalty: Floats, targets: Floats, cost: Floats, eps: float
    ) -> None:
        self._index = np.flatnonzero(cost)
        features = design.take(self._index)
        self._to_plane = solve_positive(penalty, features.T)
        self._q = features @ self._to_plane
        self._targets, self._eps = targets[self._index], eps
        hessian = self._q + np.diag(1 / cost[self._index])
        # b = b+ - b-, with both parts non-negative, makes |b|_1 linear.
        self._hessian = np.block([[hessian, -hessian], [-hessian, hessian]]) if eps else hessian

    def plane(self, theta: Floats) -> Floats:
        theta = theta[self._index]
        linear = self._q @ theta - self._targets
        if self._eps:
            both = np.concatenate([self._eps + linear, self._eps - linear])
            parts, _ = _solve(self._hessian, both, lower=np.zeros(len(both)))
            dual = parts[: len(theta)] - parts[len(theta) :]
        else:
            dual, _ = _solve(self._hessian, linear)
        return self._to_plane @ (dual + theta)


def _solve(
    hessian: Floats,
    linear: Floats,
    lower: Floats | None = None,
    upper: Floats | None = None,
    orthogonal_to: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Return the x that minimises x'Hx/2 + linear'x, and the multiplier of any equality."""
    problem = Problem((hessian + hessian.T) / 2, linear, lb=lower, ub=upper)
    if orthogonal_to is not None:
        problem.A, problem.b = orthogonal_to[None, :], np.zeros(1)
    solution = solve_problem(problem, solver="piqp", eps_abs=1e-9, eps_duality_gap_abs=1e-9)
    if not solution.found:
        raise InputError(
            f"The QP solver gave up ({solution.extras['info'].status.name}). "
            'Standardise the features, or use solver="newton".'
        )
    return solution.x, solution.y
