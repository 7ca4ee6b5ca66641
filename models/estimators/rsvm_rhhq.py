"""RSVM-RHHQ: the SVM with the rescaled hinge loss, solved by half-quadratic rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import BaseSVM, TrainingSet
from riskplane.models.numerics.hinge import HingeProblem, HingeSolver, half_quadratic
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class RSVMRHHQ(BaseSVM):
    """Each class against the rest, with a free bias and h = max(0, 1 - y f(x)):

        minimise |w|^2/2 + c sum (1 - exp(-eta h_i)) / (1 - exp(-eta))

    The largest f wins. Two classes' planes mirror each other, so only `classes_[1]`'s is fitted.

    It also takes the parameters of `BaseSVM`.

    Parameters
    ----------
    c : float, default=1.0
        The cost of the loss.
    eta : float, default=1.0
        How soon the loss levels off. 0 gives the classic SVM.
    class_weight : dict, "balanced" or None, default=None
        A factor on c for each class. The paper has none, but where a rare class overlaps a common
        one, the unweighted loss gives it up and f ranks poorly.
    solver : {"newton", "qp"}, default="newton"
        "qp" solves each round's dual through qpsolvers.
    max_iter : int, default=1000
        The cap on Newton steps, for each round.
    tol : float, default=1e-6
        The duality gap that each round must reach, as a share of its objective.
    max_rounds : int, default=100
        The cap on rounds of reweighting.
    weight_tol : float, default=0.01
        The rounds stop once no row's weight exp(-eta h) changes by this much.
    """

    c: float = 1.0
    eta: float = 1.0
    class_weight: Mapping[Any, float] | str | None = None
    solver: str = "newton"
    max_iter: int = 1000
    tol: float = 1e-6
    max_rounds: int = 100
    weight_tol: float = 0.01

    _multiclass: ClassVar[bool] = True
    _nystrom: ClassVar[bool] = True

    def _fit_planes(self, training: TrainingSet) -> tuple[Floats, Sequence[Solution]]:
        count = len(training.classes)
        cost = self.c * training.weight * training.class_factors(self.class_weight)
        solutions = []
        for label in range(count) if count > 2 else [1]:
            problem = HingeProblem.classic(training.design, training.signs(label), cost)
            solver = HingeSolver(self.solver, self.max_iter, self.tol)
            solutions.append(
                half_quadratic(problem, solver, self.eta, self.max_rounds, self.weight_tol)
            )
        return np.column_stack([solution.plane for solution in solutions]), solutions
