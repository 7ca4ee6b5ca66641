"""MMSVM: a reconstruction of Wang and Lu's SVM with a margin-magnification loss.

Our copy of the paper has lost its formulas. These meet every property that its text states.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import BaseSVM, TrainingSet
from riskplane.models.estimators.svm_parameters import RULES, Rule, one_of
from riskplane.models.numerics.magnified_margin import MarginProblem, minimise_by_newton
from riskplane.models.numerics.solving import Solution


@dataclass(kw_only=True, repr=False, eq=False)
class MMSVM(BaseSVM):
    """One plane that must clear the minority class by a wider margin than the majority.

    With n1 minority rows and n0 others, the margins and the cap of `MarginProblem` are

        m0 = K / n0^(1/4),   m1 = A K / n1^(1/4),   W = 2 (m0 + m1) + 6

    The magnification is A = (n0 / n1) / q, where q is the minority's mean sigmoid(f) under a
    pilot fit with K = 0. f is positive for `classes_[1]`, whichever class is the minority.

    It also takes the parameters of `BaseSVM`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of the loss.
    K : float, default=0.5
        The size of the margins. More of it moves the boundary towards the majority.
    solver : {"newton", "svrg"}, default="newton"
        "svrg" is the paper's stochastic solver.
    max_iter : int, default=1000
        The cap on Newton steps or SVRG epochs.
    tol : float, default=1e-6
        The gradient's norm to reach, as a share of its norm at zero.

    Attributes
    ----------
    magnification_ : float
        The factor A on the minority's margin.
    """

    C: float = 1.0
    K: float = 0.5
    solver: str = "newton"
    max_iter: int = 1000
    tol: float = 1e-6

    _rules: ClassVar[Mapping[str, Rule]] = RULES | {"solver": one_of("newton", "svrg")}
    _nystrom: ClassVar[bool] = True

    def _fit_planes(self, training: TrainingSet) -> tuple[Floats, Sequence[Solution]]:
        counts = np.bincount(training.labels, training.weight)
        minority = int(counts[1] <= counts[0])
        n1, n0 = counts[minority], counts[1 - minority]

        pilot_key = ("pilot", self.C, self.solver, self.max_iter, self.tol)
        if pilot_key not in training.warm_starts:
            training.warm_starts[pilot_key] = self._minimise(training, np.zeros(2))
        pilot = training.warm_starts[pilot_key]
        towards_own_class = training.signs() * training.design.times(pilot.plane)
        q = np.average(expit(towards_own_class), weights=training.class_weight(minority))
        self.magnification_ = float(n0 / n1 / q)

        class_margins = self.K / counts**0.25
        class_margins[minority] *= self.magnification_
        solution = self._minimise(training, class_margins) if self.K else pilot
        return solution.plane[:, None], [solution]

    def _minimise(self, training: TrainingSet, class_margins: Floats) -> Solution:
        problem = MarginProblem(
            training.design,
            training.signs(),
            cost=self.C * training.weight,
            margins=class_margins[training.labels],
            cap=2 * class_margins.sum() + 6,
        )
        if self.solver == "newton":
            return minimise_by_newton(problem, self.max_iter, self.tol)
        # Imported here, so that nobody else waits for numba to load.
        from riskplane.models.numerics.svrg import minimise_by_svrg

        random = check_random_state(self.random_state)
        return minimise_by_svrg(problem, self.max_iter, self.tol, random)
