"""NHSVM: the nonparallel hyperplane SVM of Shao, Chen and Deng (2014)."""

from dataclasses import dataclass

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import TrainingSet
from riskplane.models.estimators.twin import JointTwinSVM
from riskplane.models.numerics.hinge import HingeProblem, HingeSolver
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class NHSVM(JointTwinSVM):
    """Two planes under the hinge, 2 max(0, 1 - y z . u). See `JointTwinSVM` for J.

    It also takes the parameters of `BaseSVM`.

    Parameters
    ----------
    c1 : float, default=0.1
        How strongly each plane is drawn to its own class.
    c2 : float, default=1.0
        The cost of the loss.
    solver : {"newton", "qp"}, default="newton"
        "qp" solves the dual through qpsolvers.
    max_iter : int, default=1000
        The cap on Newton steps.
    tol : float, default=1e-6
        The duality gap to reach, as a share of J.
    """

    max_iter: int = 1000
    tol: float = 1e-6

    def _solve_sum(self, training: TrainingSet, penalty: Floats) -> Solution:
        cost = self.c2 * training.weight
        problem = HingeProblem(training.design, penalty, training.signs(), cost)
        return HingeSolver(self.solver, self.max_iter, self.tol).solve(problem)
