"""Tests of a live model against outcomes, after the ECB's validation reporting instructions."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import betainc, betaincinv, expit, ndtr

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.metrics.ranking import RankedRows, auc_interval
from riskplane.models.metrics.results import Result, effective_rows

_MATCHING_BINS = 20
# With enough loans, any gap between the PD and the default rate is significant.
_MATERIAL_EXCESS = 1.1
_MATERIAL_SHORTFALL = 0.8


class Loans(NamedTuple):
    """What a back-test needs to know of some loans. The two counts are never weighted."""

    outcomes: int
    defaults: int
    default_rate: float
    mean_pd: float
    brier: float
    effective_loans: float

    def observed(self) -> dict[str, Any]:
        """Return the figures of a back-test that need no PD, with the others left null."""
        low, high = jeffreys_interval(*self._effective_counts)
        return {
            "outcomes": self.outcomes,
            "defaults": self.defaults,
            "default_rate": self.default_rate,
            "default_rate_low": low,
            "default_rate_high": high,
            **dict.fromkeys(("mean_pd", "brier", "jeffreys_p_value")),
            **dict.fromkeys(("underestimated", "overestimated"), False),
        }

    def tested_against_pd(self, alpha: float) -> dict[str, Any]:
        """Return every figure of a back-test. `alpha` is the significance level of its alerts."""
        rate, pd = self.default_rate, self.mean_pd
        too_low, too_high = binomial_p_values(pd, *self._effective_counts)
        return self.observed() | {
            "mean_pd": pd,
            "brier": self.brier,
            "jeffreys_p_value": jeffreys_p_value(pd, *self._effective_counts),
            "excess_p_value": too_low,
            "shortfall_p_value": too_high,
            "underestimated": too_low < alpha and rate > _MATERIAL_EXCESS * pd,
            "overestimated": too_high < alpha and rate < _MATERIAL_SHORTFALL * pd,
        }

    @property
    def _effective_counts(self) -> tuple[float, float]:
        return self.default_rate * self.effective_loans, self.effective_loans


class RankedLoans(NamedTuple):
    """Loans by risk. The risk of each entry is at least its floor, and under its ceiling."""

    ranked: RankedRows
    variance: float | None
    floors: Floats
    ceilings: Floats

    @property
    def are_tied(self) -> bool:
        """Whether nine in ten of the loans have one score."""
        at_each_risk = self.ranked.bads + self.ranked.goods
        return bool(at_each_risk.max() >= 0.9 * at_each_risk.sum())


class Baseline(Result):
    """The AUC of the validation rows, weighted to have the PDs of the loans with an outcome."""

    auc: float
    auc_low: float
    min_pd: float | None = Field(default=None, description="Their lowest PD; null if tied.")
    max_pd: float | None = Field(description="The highest. Rows outside the two are left out.")


class Concentration(Result):
    """Both are 0 when every grade is equally full. The index is 1 when one grade holds all."""

    coefficient_of_variation: float
    herfindahl_index: float


def jeffreys_p_value(pd: float, defaults: float, loans: float) -> float:
    """p = BetaCDF(PD; D + 1/2, N - D + 1/2). A small p says that the PD is too low."""
    return float(betainc(defaults + 0.5, loans - defaults + 0.5, pd))


def binomial_p_values(pd: float, defaults: float, loans: float) -> tuple[float, float]:
    """Return P(X >= D) and P(X <= D) for X ~ Binomial(N, PD): small if the PD is too low, or high.

    Jeffreys' p is several times too small on few loans or few defaults, so alerts rest on these.
    They are computed as incomplete beta functions, since effective counts are not whole.
    """
    goods = loans - defaults
    at_least = betainc(defaults, goods + 1, pd) if defaults > 0 else 1
    at_most = betainc(goods, defaults + 1, 1 - pd) if goods > 0 else 1
    return float(at_least), float(at_most)


def effective_loans(is_bad: Booleans, weight: Floats) -> float:
    """Return how many unweighted loans would estimate the default rate r as precisely.

    n = min(Kish's (sum w)^2 / sum w^2,  r (1 - r) (sum w)^2 / sum (w (y - r))^2)

    Kish's alone is far too large where the defaults carry the larger weights.
    """
    rate, kish = np.average(is_bad, weights=weight), effective_rows(weight)
    if is_bad.all() or not is_bad.any():
        return kish
    return min(kish, rate * (1 - rate) / np.square(weight / weight.sum() * (is_bad - rate)).sum())


def jeffreys_interval(defaults: float, loans: float) -> tuple[float, float]:
    """Return the Jeffreys 95% interval of a default rate, from the same Beta distribution."""
    low, high = betaincinv(defaults + 0.5, loans - defaults + 0.5, [0.025, 0.975])
    rate = defaults / loans
    return min(float(low), rate), max(float(high), rate)


def auc_change_p_value(initial: float, now: float, variance: float | None) -> float | None:
    """p = 1 - Phi((AUC_initial - AUC_now) / s). A small p says that ranking has worsened."""
    if variance is None:
        return None
    if variance == 0:  # every loan is tied, or the two outcomes lie wholly apart
        return 0.0 if now < initial else None
    return float(ndtr((now - initial) / math.sqrt(variance)))


def matched_baseline(
    loans: RankedLoans, risk: Floats, outcome: Integers, weight: Floats
) -> Baseline | None:
    """Return the AUC of the validation rows, once they are weighted to the loans' PDs.

    Only booked loans have outcomes, and a sound model has a lower AUC on their narrower range.
    """
    lowest, highest = loans.floors.min(), loans.ceilings.max()
    kept = (lowest <= risk) & (risk < highest) & (weight > 0)
    if not kept.any():
        return None
    counts = loans.ranked.bad_weight + loans.ranked.good_weight
    weight = matching_weights(risk[kept], weight[kept], loans.ceilings, counts)
    if len(np.unique(outcome[kept][weight > 0])) < 2:
        return None
    ranked = RankedRows.of(outcome[kept], risk[kept], weight)
    low, _ = auc_interval(ranked.auc, ranked.variance(ranked.influence))
    return Baseline(auc=ranked.auc, auc_low=low, min_pd=expit(lowest), max_pd=expit(highest))


def matching_weights(risk: Floats, weight: Floats, loan_risk: Floats, loans: Floats) -> Floats:
    """Return weights that spread validation rows over the risks as the loans are spread.

    w'_i = w_i L_b / W_b, for a row in the quantile bin b, which holds L_b loans and the weight W_b.
    `loans` counts those at each `loan_risk`.
    """
    quantiles = np.quantile(risk, np.arange(_MATCHING_BINS) / _MATCHING_BINS, method="lower")
    edges = np.unique(quantiles)[1:]  # each bin starts at a row, so none is empty
    bins = np.digitize(risk, edges)
    wanted = np.bincount(np.digitize(loan_risk, edges), loans, len(edges) + 1)
    return weight * (wanted / np.bincount(bins, weight))[bins]


def concentration(counts: ArrayLike) -> Concentration | None:
    """CV = sqrt(K sum (R_i - 1/K)^2) and HI = 1 + ln((CV^2 + 1) / K) / ln K, over K grades."""
    counts = np.asarray(counts, dtype=np.float64)
    grades = len(counts)
    if grades < 2 or not counts.any():
        return None
    squared = grades * float(np.square(counts / counts.sum() - 1 / grades).sum())
    return Concentration(
        coefficient_of_variation=math.sqrt(squared),
        herfindahl_index=1 + math.log((squared + 1) / grades) / math.log(grades),
    )
