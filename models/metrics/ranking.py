"""How well risks rank defaults above good loans: AUC, DeLong's variance and KS.

Weights are sampling weights. A weight of 2 moves an estimate as two rows would, but it is still
one observation, so multiplying every weight by 100 narrows no interval.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtr

from riskplane.models.arrays import Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.metrics.results import Z_95, Result, weights_or_ones


@dataclass(frozen=True)
class RankedRows:
    """Rows in order of risk. The rows themselves are kept for weighted and paired variances."""

    risks: Floats
    """The distinct risks, in ascending order."""
    bads: Floats
    goods: Floats
    """These two hold the weight of the defaults and of the good loans at each of `risks`."""
    levels: Integers
    """Each row's position in `risks`."""
    bad_weight: Floats
    good_weight: Floats

    @classmethod
    def of(cls, outcome: ArrayLike, risk: ArrayLike, weight: Floats | None = None) -> Self:
        is_bad = np.asarray(outcome) == 1
        weight = weights_or_ones(weight, len(is_bad))
        bad_weight, good_weight = weight * is_bad, weight * ~is_bad
        if not (bad_weight.any() and good_weight.any()):
            raise InputError("Ranking cannot be measured without both defaults and good loans.")
        risks, levels = np.unique(np.ravel(risk), return_inverse=True)
        if np.isnan(risks[-1]):
            raise ValueError("A risk is NaN, so it has no rank.")
        bads, goods = (np.bincount(levels, w).astype(float) for w in (bad_weight, good_weight))
        return cls(risks, bads, goods, levels, bad_weight, good_weight)

    @cached_property
    def _bad_placements(self) -> Floats:
        """DeLong's V10: the share of good loans that rank safer. Ties count half."""
        return (np.cumsum(self.goods) - self.goods / 2) / self.goods.sum()

    @cached_property
    def auc(self) -> float:
        return float(np.clip(np.average(self._bad_placements, weights=self.bads), 0, 1))

    @property
    def ks(self) -> float:
        gaps = np.cumsum(self.goods) / self.goods.sum() - np.cumsum(self.bads) / self.bads.sum()
        return min(float(np.abs(gaps).max()), 1.0)

    @property
    def influence(self) -> Floats:
        """How far each row's placement lies from the AUC."""
        # DeLong's V01: the share of defaults that rank riskier. Ties count half.
        good_placements = 1 - (np.cumsum(self.bads) - self.bads / 2) / self.bads.sum()
        bad, good = self._bad_placements[self.levels], good_placements[self.levels]
        return np.where(self.bad_weight > 0, bad, good) - self.auc

    def variance(self, influence: Floats) -> float | None:
        """Return DeLong's variance: over both classes, n / (n - 1) sum (influence w / sum w)^2."""
        total = 0.0
        for weight in (self.bad_weight, self.good_weight):
            rows = int(np.count_nonzero(weight))
            if rows < 2:
                return None
            total += rows / (rows - 1) * float(np.square(influence * weight / weight.sum()).sum())
        return total

    def counted_variance(self, influence: Floats) -> float | None:
        """Return var(V10) / n_bad + var(V01) / n_good, where a weight counts identical rows."""
        classes = self.bad_weight, self.good_weight
        if min(counts.sum() for counts in classes) < 2:
            return None
        return sum(float(np.average(influence**2, weights=n) / (n.sum() - 1)) for n in classes)


def auc_interval(auc: float, variance: float | None) -> tuple[float, float]:
    """Return a 95% interval. It is formed on the logit scale, to keep its coverage near 1."""
    if variance is None:
        return 0.0, 1.0
    if variance == 0 or not 0 < auc < 1:
        return auc, auc
    margin = Z_95 * math.sqrt(variance) / (auc * (1 - auc))
    return float(expit(logit(auc) - margin)), float(expit(logit(auc) + margin))


def auc(outcome: ArrayLike, risk: ArrayLike, weight: Floats | None = None) -> float:
    """Return the chance that a default has a higher risk than a good loan. Ties count half."""
    return RankedRows.of(outcome, risk, weight).auc


class AucComparison(Result):
    """The first AUC less the second, with a 95% interval and a two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def compare_auc(
    outcome: ArrayLike, risk_a: ArrayLike, risk_b: ArrayLike, weight: Floats | None = None
) -> AucComparison:
    """Run DeLong's paired test on two models that were validated on the same rows."""
    a, b = RankedRows.of(outcome, risk_a, weight), RankedRows.of(outcome, risk_b, weight)
    return auc_comparison(a.auc - b.auc, a.variance(a.influence - b.influence))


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
