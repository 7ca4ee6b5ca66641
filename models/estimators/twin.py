"""Twin SVMs: a plane close to each class, and a row belongs to the nearer one.

`margins` has two columns: the plane wp of `classes_[1]`, then the plane wn of `classes_[0]`.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import BaseSVM, TrainingSet
from riskplane.models.numerics.solving import Solution, solve_positive


class TwinSVM(BaseSVM):
    def _votes(self, margins: Floats) -> Floats:
        # Each plane is close to every class but one, and distance from it is a vote for that one.
        return np.abs(margins) / self.expansion_.norms()


@dataclass(kw_only=True, repr=False, eq=False)
class JointTwinSVM(TwinSVM):
    """Both planes from one objective, whose loss sees only their sum u = wp + wn.

        J = (|wp|^2 + |wn|^2)/2 + c1/2 (|Zp wp|^2 + |Zn wn|^2) + c2/2 sum loss(z_i . u - y_i)

    With P = I + c1 Zp'Zp and N = I + c1 Zn'Zn, the best split of any u is wp = (P + N)^-1 N u.
    That leaves a problem of half the size, in which the first two terms are u'Mu/2 with
    M = P (P + N)^-1 N.
    """

    c1: float = 0.1
    c2: float = 1.0
    solver: str = "newton"

    @abstractmethod
    def _solve_sum(self, training: TrainingSet, penalty: Floats) -> Solution:
        """Return the u that minimises J, given M."""

    def _fit_planes(self, training: TrainingSet) -> tuple[Floats, Sequence[Solution]]:
        identity = np.eye(training.design.width)
        negative, positive = (identity + self.c1 * gram for gram in training.class_grams)
        split = solve_positive(positive + negative, negative)
        penalty = positive @ split
        solution = self._solve_sum(training, (penalty + penalty.T) / 2)
        positive_plane = split @ solution.plane
        return np.column_stack([positive_plane, solution.plane - positive_plane]), [solution]


def least_squares_sum(training: TrainingSet, penalty: Floats, c2: float) -> Floats:
    """Solve (M + c2 Z'Z) u = c2 Z'y for u."""
    negative, positive = training.class_grams
    # The last feature is 1, so a Gram matrix's last column is the sum of its rows.
    return solve_positive(penalty + c2 * (positive + negative), c2 * (positive - negative)[:, -1])
