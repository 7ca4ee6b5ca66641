"""The classic soft-margin SVM, which the papers take as their baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import BaseSVM, TrainingSet
from riskplane.models.numerics.hinge import HingeProblem, HingeSolver
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class GaussianSVM(BaseSVM):
    """One plane that minimises |w|^2/2 + C sum max(0, 1 - y f(x)), with a free bias.

    With every row a landmark it is scikit-learn's SVC. On fewer, its time is linear in the rows.

    It also takes the parameters of `BaseSVM`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of the loss.
    class_weight : dict, "balanced" or None, default=None
        A factor on C for each class.
    solver : {"newton", "qp"}, default="newton"
        "qp" solves the dual through qpsolvers.
    max_iter : int, default=1000
        The cap on Newton steps.
    tol : float, default=1e-6
        The duality gap to reach, as a share of the objective.
    """

    C: float = 1.0
    class_weight: Mapping[Any, float] | str | None = None
    solver: str = "newton"
    max_iter: int = 1000
    tol: float = 1e-6

    _nystrom: ClassVar[bool] = True

    def _fit_planes(self, training: TrainingSet) -> tuple[Floats, Sequence[Solution]]:
        cost = self.C * training.weight * training.class_factors(self.class_weight)
        problem = HingeProblem.classic(training.design, training.signs(), cost)
        solution = HingeSolver(self.solver, self.max_iter, self.tol).solve(problem)
        return solution.plane[:, None], [solution]
