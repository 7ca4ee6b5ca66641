"""The points of a default model's charts."""

import numpy as np

from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.metrics.calibration import CalibrationBin, calibration_bins
from riskplane.models.metrics.ranking import RankedRows
from riskplane.models.metrics.results import Result
from riskplane.models.policy import PointsScale


class RocPoint(Result):
    false_positive_rate: float
    """The share of good loans declined."""
    true_positive_rate: float
    """The share of defaults declined."""


class ScoreBand(Result):
    low: float
    high: float
    share_of_goods: float
    share_of_bads: float


def roc(validation_set: ValidationSet, points: int = 200) -> list[RocPoint]:
    """Return at most `points` corners of the ROC curve, spread evenly from (0, 0) to (1, 1)."""
    ranked = _ranked(validation_set)
    goods, bads = (np.append(0, np.cumsum(w[::-1])) for w in (ranked.goods, ranked.bads))
    x, y = goods / goods[-1], bads / bads[-1]
    kept = np.arange(len(x))
    if len(x) > points:
        kept = np.unique(np.searchsorted(x + y, np.linspace(0, 2, points)))
    return [RocPoint(false_positive_rate=x[i], true_positive_rate=y[i]) for i in kept]


def calibration(validation_set: ValidationSet) -> list[CalibrationBin]:
    return calibration_bins(_ranked(validation_set))


def score_distribution(
    validation_set: ValidationSet, scale: PointsScale, bands: int = 30
) -> list[ScoreBand]:
    """Return bands of equal width. Each end band also holds the 0.1% of scores beyond it."""
    ranked = _ranked(validation_set)
    scores = scale.offset - scale.factor * validation_set.log_odds[:, 0]
    # A flat model's scores differ only by rounding error, a range too narrow to divide.
    scores = np.clip(scores, *np.quantile(scores, [0.001, 0.999])).round(6)
    edges = np.histogram_bin_edges(scores, bands)
    goods, bads = (
        np.histogram(scores, edges, weights=weight / weight.sum())[0]
        for weight in (ranked.good_weight, ranked.bad_weight)
    )
    return [
        ScoreBand(low=low, high=high, share_of_goods=good, share_of_bads=bad)
        for low, high, good, bad in zip(edges[:-1], edges[1:], goods, bads, strict=True)
    ]


def _ranked(validation_set: ValidationSet) -> RankedRows:
    return RankedRows.of(validation_set.outcome, validation_set.pd, validation_set.weight)
