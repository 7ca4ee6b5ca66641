"""RHMBSVM: Li and Yang's multiple birth SVM with the rescaled hinge loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.mbsvm import MBSVM
from riskplane.models.estimators.svm_base import TrainingSet
from riskplane.models.numerics.hinge import HingeProblem, HingeSolver, half_quadratic
from riskplane.models.numerics.losses import forgiven_share
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class RHMBSVM(MBSVM):
    """`MBSVM` with each hinge h replaced by the bounded (1 - exp(-eta h)) / (1 - exp(-eta)).

    It also takes the parameters of `MBSVM`.

    Parameters
    ----------
    eta : float, default=1.0
        How soon the loss levels off. 0 gives MBSVM.
    max_rounds : int, default=100
        The cap on rounds of reweighting.
    weight_tol : float, default=0.01
        The rounds stop once no row's weight exp(-eta h) changes by this much.

    Attributes
    ----------
    discount_ : ndarray of shape (n_samples,)
        For each training row, the share of the first round's linear loss that the bound forgave:
        1 - (1 - exp(-eta h)) / (eta h).
    """

    eta: float = 1.0
    max_rounds: int = 100
    weight_tol: float = 0.01

    def _fit_planes(self, training: TrainingSet) -> tuple[Floats, Sequence[Solution]]:
        planes, solutions = super()._fit_planes(training)
        own_scores = training.design.times(planes)[np.arange(len(training.labels)), training.labels]
        linear = self.eta * np.maximum(1 - own_scores, 0.0) * (training.weight > 0)
        self.discount_ = forgiven_share(-np.expm1(-linear), linear)
        return planes, solutions

    def _solve(self, problem: HingeProblem, solver: HingeSolver) -> Solution:
        return half_quadratic(problem, solver, self.eta, self.max_rounds, self.weight_tol)
