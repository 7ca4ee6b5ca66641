"""RLS-GNHSVM: the geometric nonparallel hyperplane SVM with a robust least-squares loss."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import TrainingSet
from riskplane.models.estimators.svm_parameters import NON_NEGATIVE, RULES, Rule, check_dead_zone
from riskplane.models.estimators.twin import JointTwinSVM, least_squares_sum
from riskplane.models.numerics.dead_zone import DeadZoneProblem
from riskplane.models.numerics.losses import forgiven_share, huber_loss, ramp_loss
from riskplane.models.numerics.newton import Iterate
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class RLSGNHSVM(JointTwinSVM):
    """Two planes under a loss that limits the pull of outliers. See `JointTwinSVM` for J.

    With I_s(r) = max(|r| - s, 0)^2, the losses are

        huber  I_eps(r) - I_t(r)            convex; what the paper's algorithm minimises
        ramp   min(I_eps(r), (t - eps)^2)   bounded; what the paper's text describes

    It also takes the parameters of `BaseSVM`.

    Parameters
    ----------
    c1 : float, default=0.1
        How strongly each plane is drawn to its own class.
    c2 : float, default=1.0
        The cost of the loss.
    eps : float, default=0.1
        Residuals below this are free.
    t : float, default=1.2
        Residuals beyond this are outliers. Must exceed `eps`.
    loss : {"huber", "ramp"}, default="huber"
        The loss of a residual, as above.
    solver : {"newton", "qp"}, default="newton"
        "qp" follows the paper's concave-convex procedure through qpsolvers.
    max_iter : int, default=500
        The cap on Newton steps or QPs, for each loss in turn.
    tol : float, default=1e-6
        The ramp stops once a step lowers J by less than this share, and "qp" once no outlier's
        residual moves by more. Newton's Huber solution is exact.

    Attributes
    ----------
    discount_ : ndarray of shape (n_samples,)
        For each training row, the share of I_eps(r) that the loss forgave. It is 0 for a row that
        overshoots its own label, since that is no sign of a wrong label.
    """

    eps: float = 0.1
    t: float = 1.2
    loss: str = "huber"
    max_iter: int = 500
    tol: float = 1e-6

    _rules: ClassVar[Mapping[str, Rule]] = RULES | {"eps": NON_NEGATIVE}

    def check_parameters(self) -> None:
        super().check_parameters()
        check_dead_zone(self.eps, self.t)

    def _solve_sum(self, training: TrainingSet, penalty: Floats) -> Solution:
        targets, ramp = training.signs(), self.loss == "ramp"
        problem = DeadZoneProblem(
            training.design, penalty, targets, training.weight, self.c2, self.eps, self.t
        )
        if self.solver == "qp":
            solution = problem.by_cccp(ramp=ramp, max_iter=self.max_iter, tol=self.tol)
            scores = training.design.times(solution.plane)
        else:
            start = training.warm_starts.get("huber") or Iterate.at(
                training.design, least_squares_sum(training, penalty, self.c2)
            )
            solution, point = problem.huber_by_newton(start, self.max_iter)
            training.warm_starts["huber"] = point
            if ramp:
                solution, point = problem.ramp_by_newton(point, self.max_iter, self.tol)
            scores = point.scores

        shortfall = np.maximum(1 - targets * scores, 0.0) * (training.weight > 0)
        charged = (ramp_loss if ramp else huber_loss)(shortfall, self.eps, self.t)
        self.discount_ = forgiven_share(charged, huber_loss(shortfall, self.eps, np.inf))
        return solution
