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

    Parameters, beside those of `BaseSVM`
    ----------
    c : the cost of the loss.
    eta : how soon the loss levels off. 0 gives the classic SVM.
    class_weight : None, as published; "balanced"; or a factor on c for each class. Where a rare
        class overlaps a common one, the unweighted loss gives it up and f ranks poorly.
    solver : "newton", or "qp" for each round's dual through qpsolvers.
    max_iter : the cap on Newton steps, for each round.
    tol : the duality gap that each round must reach, as a share of its objective.
    max_rounds : the cap on rounds of reweighting.
    weight_tol : the rounds stop once no row's weight exp(-eta h) changes by this much.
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
        solutions = [
            half_quadratic(
                HingeProblem.classic(training.design, training.signs(label), cost),
                HingeSolver(self.solver, self.max_iter, self.tol),
                self.eta,
                self.max_rounds,
                self.weight_tol,
            )
            for label in (range(count) if count > 2 else [1])
        ]
        return np.column_stack([solution.plane for solution in solutions]), solutions
