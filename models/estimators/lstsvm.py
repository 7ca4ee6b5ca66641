"""LSTSVM: the least-squares twin SVM of Kumar and Gopal (2009)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import TrainingSet
from riskplane.models.estimators.twin import TwinSVM
from riskplane.models.numerics.solving import Solution, solve_positive


@dataclass(kw_only=True, repr=False, eq=False)
class LSTSVM(TwinSVM):
    """Two planes, each from a ridge regression of its own.

        wp minimises (|Zp w|^2 + c1 |Zn w + 1|^2 + eps |w|^2) / 2
        wn minimises (|Zn w|^2 + c2 |Zp w - 1|^2 + eps |w|^2) / 2

    It also takes the parameters of `BaseSVM`.

    Parameters
    ----------
    c1, c2 : float, default=1.0
        How strongly each plane is pushed from the other class.
    eps : float, default=0.1
        The ridge penalty.
    """

    c1: float = 1.0
    c2: float = 1.0
    eps: float = 0.1

    def _fit_planes(self, training: TrainingSet) -> tuple[Floats, Sequence[Solution]]:
        negative, positive = training.class_grams
        solutions = [
            self._plane(positive, negative, self.c1, target=-1.0),
            self._plane(negative, positive, self.c2, target=1.0),
        ]
        return np.column_stack([solution.plane for solution in solutions]), solutions

    def _plane(self, own: Floats, other: Floats, cost: float, target: float) -> Solution:
        # The last feature is 1, so a Gram matrix's last column holds its rows' sum and count.
        pull = cost * target * other[:, -1]
        plane = solve_positive(own + cost * other + self.eps * np.eye(len(own)), pull)
        return Solution(plane, [float(cost * other[-1, -1] - pull @ plane) / 2])
