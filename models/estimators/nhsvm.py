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

    Parameters, beside those of `BaseSVM`
    ----------
    c1 : how strongly each plane is drawn to its own class.
    c2 : the cost of the loss.
    solver : "newton", or "qp" for the dual through qpsolvers.
    max_iter : the cap on Newton steps.
    tol : the duality gap to reach, as a share of J.
    """

    max_iter: int = 1000
    tol: float = 1e-6

    def _solve_sum(self, training: TrainingSet, penalty: Floats) -> Solution:
        cost = self.c2 * training.weight
        problem = HingeProblem(training.design, penalty, training.signs(), cost)
        return HingeSolver(self.solver, self.max_iter, self.tol).solve(problem)
