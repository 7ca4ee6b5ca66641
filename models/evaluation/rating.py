"""The figures that evaluate a rating model. Grades are numbered from the best, at 0."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from riskplane.models.arrays import Floats
from riskplane.models.evaluation.calibration import clip_probability
from riskplane.models.evaluation.results import Result, weights_or_ones


class RatingMetrics(Result):
    accuracy: float
    within_one_notch: float
    log_loss: float
    brier: float
    """Squared error summed over the grades, so from 0 to 2."""
    confusion: list[list[int]]
    """Unweighted rows, as confusion[actual][predicted]."""
    grades: tuple[str, ...]
    rows: int

    @property
    def quality(self) -> float:
        """The figure by which a leaderboard is sorted."""
        return self.accuracy


def rating_metrics(
    outcome: ArrayLike, probabilities: Floats, grades: Sequence[str], weight: Floats | None = None
) -> RatingMetrics:
    actual, size = np.asarray(outcome, dtype=np.intp), len(grades)
    weight = weights_or_ones(weight, len(actual))
    predicted = probabilities.argmax(axis=1)
    likelihood = probabilities[np.arange(len(actual)), actual]
    # sum_k (p_k - [k is actual])^2 = sum_k p_k^2 - 2 p_actual + 1
    squared_error = np.square(probabilities).sum(axis=1) - 2 * likelihood + 1
    confusion = np.bincount(actual * size + predicted, minlength=size * size)
    return RatingMetrics(
        accuracy=np.average(predicted == actual, weights=weight),
        within_one_notch=np.average(np.abs(predicted - actual) <= 1, weights=weight),
        log_loss=-np.average(np.log(clip_probability(likelihood)), weights=weight),
        brier=np.average(squared_error, weights=weight),
        confusion=confusion.reshape(size, size).tolist(),
        grades=tuple(grades),
        rows=len(actual),
    )
