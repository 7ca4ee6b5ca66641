"""The figures that evaluate a probability of default. An outcome of 1 is a default."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import computed_field
from scipy.special import ndtr

from riskplane.models.arrays import Floats
from riskplane.models.evaluation.calibration import (
    calibration_bins,
    calibration_slope,
    clip_probability,
)
from riskplane.models.evaluation.ranking import RankedRows, auc_interval
from riskplane.models.evaluation.results import Z_95, Result, ratio, weights_or_ones


class BinaryMetrics(Result):
    grades: ClassVar[None] = None

    auc: float
    auc_low: float
    auc_high: float
    gini: float
    ks: float
    brier: float
    log_loss: float
    mean_pd: float
    default_rate: float
    calibration_error: float
    """The mean gap between PD and the default rate, over tenths of the rows."""
    calibration_slope: float | None
    """1 is right; under 1, the PDs are too extreme."""
    cutoff: float
    """The next five figures treat a PD above this as a predicted default."""
    precision: float | None
    recall: float
    f1: float
    g_mean: float
    accuracy: float
    rows: int
    defaults: int
    """These two are counts, whatever the weights."""

    @property
    def quality(self) -> float:
        """The figure by which a leaderboard is sorted."""
        return self.auc

    @computed_field  # type: ignore[prop-decorator]
    @property
    def weighted(self) -> bool:
        """Whether weights have moved `default_rate` away from `defaults` over `rows`."""
        return not math.isclose(self.default_rate * self.rows, self.defaults)


class AucComparison(Result):
    """The first AUC less the second, with a 95% interval and a two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def auc(outcome: ArrayLike, risk: ArrayLike, weight: Floats | None = None) -> float:
    """The chance that a default has a higher risk than a good loan. Ties count half."""
    return RankedRows.of(outcome, risk, weight).ranking.auc


def binary_metrics(
    outcome: ArrayLike, pd: ArrayLike, weight: Floats | None, cutoff: float
) -> BinaryMetrics:
    is_bad, pd = np.asarray(outcome) == 1, np.ravel(pd).astype(np.float64)
    weight = weights_or_ones(weight, len(pd))
    ranked = RankedRows.of(is_bad, pd, weight)
    area = ranked.ranking.auc
    low, high = auc_interval(area, ranked.variance(ranked.influence))
    bins = calibration_bins(ranked)
    likelihood = clip_probability(np.where(is_bad, pd, 1 - pd))

    flagged = pd > cutoff
    bads, goods = ranked.bad_weight.sum(), ranked.good_weight.sum()
    caught, passed = ranked.bad_weight[flagged].sum(), ranked.good_weight[~flagged].sum()
    return BinaryMetrics(
        auc=area,
        auc_low=low,
        auc_high=high,
        gini=2 * area - 1,
        ks=ranked.ranking.ks,
        brier=np.average((pd - is_bad) ** 2, weights=weight),
        log_loss=-np.average(np.log(likelihood), weights=weight),
        mean_pd=np.average(pd, weights=weight),
        default_rate=bads / (bads + goods),
        calibration_error=sum(b.share * abs(b.mean_pd - b.default_rate) for b in bins),
        calibration_slope=calibration_slope(ranked),
        cutoff=cutoff,
        precision=ratio(caught, weight[flagged].sum()),
        recall=caught / bads,
        f1=2 * caught / (bads + weight[flagged].sum()),
        g_mean=math.sqrt(caught / bads * passed / goods),
        accuracy=(caught + passed) / (bads + goods),
        rows=len(pd),
        defaults=int(is_bad.sum()),
    )


def compare_auc(
    outcome: ArrayLike, risk_a: ArrayLike, risk_b: ArrayLike, weight: Floats | None = None
) -> AucComparison:
    """DeLong's paired test of two models that were validated on the same rows."""
    a, b = RankedRows.of(outcome, risk_a, weight), RankedRows.of(outcome, risk_b, weight)
    return auc_comparison(a.ranking.auc - b.ranking.auc, a.variance(a.influence - b.influence))


def auc_comparison(difference: float, variance: float | None) -> AucComparison:
    if variance is None:
        return AucComparison(difference=difference, low=-1, high=1, p_value=1)
    # Two models that rank alike have no variance, and a difference of rounding error at most.
    error = math.sqrt(max(variance, 1e-24))
    return AucComparison(
        difference=difference,
        low=max(difference - Z_95 * error, -1),
        high=min(difference + Z_95 * error, 1),
        p_value=2 * ndtr(-abs(difference) / error),
    )
