"""LS-GNHSVM: the least-squares geometric nonparallel hyperplane SVM."""

from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import TrainingSet
from riskplane.models.estimators.twin import JointTwinSVM, least_squares_sum
from riskplane.models.numerics.qp import DeadZoneDual
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class LSGNHSVM(JointTwinSVM):
    """Two planes under the loss r^2, from one linear solve. See `JointTwinSVM` for J.

    It also takes the parameters of `BaseSVM`.

    Parameters
    ----------
    c1 : float, default=0.1
        How strongly each plane is drawn to its own class.
    c2 : float, default=1.0
        The cost of the loss.
    solver : {"newton", "qp"}, default="newton"
        "qp" solves the dual through qpsolvers.
    """

    def _solve_sum(self, training: TrainingSet, penalty: Floats) -> Solution:
        targets, cost = training.signs(), self.c2 * training.weight
        if self.solver == "qp":
            dual = DeadZoneDual(training.design, penalty, targets, cost, eps=0.0)
            plane = dual.plane(theta=np.zeros_like(cost))
        else:
            plane = least_squares_sum(training, penalty, self.c2)
        residuals = training.design.times(plane) - targets
        return Solution(plane, [float(plane @ penalty @ plane + cost @ residuals**2) / 2])
