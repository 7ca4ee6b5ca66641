"""Tests of a live model against outcomes, after the ECB's validation reporting instructions."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, ndtr

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.metrics.results import Result, effective_rows

_MATCHING_BINS = 20


class Concentration(Result):
    """Both are 0 when every grade is equally full. The index is 1 when one grade holds all."""

    coefficient_of_variation: float
    herfindahl_index: float


def jeffreys_p_value(pd: float, defaults: float, loans: float) -> float:
    """p = BetaCDF(PD; D + 1/2, N - D + 1/2). A small p says that the PD is too low."""
    return float(betainc(defaults + 0.5, loans - defaults + 0.5, pd))


def binomial_p_values(pd: float, defaults: float, loans: float) -> tuple[float, float]:
    """P(X >= D) and P(X <= D), for X ~ Binomial(N, PD): small if the PD is too low, or too high.

    Jeffreys' p is several times too small on few loans or few defaults, so alerts rest on these.
    They are computed as incomplete beta functions, since effective counts are not whole.
    """
    goods = loans - defaults
    at_least = betainc(defaults, goods + 1, pd) if defaults > 0 else 1
    at_most = betainc(goods, defaults + 1, 1 - pd) if goods > 0 else 1
    return float(at_least), float(at_most)


def effective_loans(is_bad: Booleans, weight: Floats) -> float:
    """Return how many unweighted loans would give as sure a default rate r.

    n = min(Kish's (sum w)^2 / sum w^2,  r (1 - r) (sum w)^2 / sum (w (y - r))^2)

    Kish's alone is far too large where the defaults carry the larger weights.
    """
    rate, kish = np.average(is_bad, weights=weight), effective_rows(weight)
    if is_bad.all() or not is_bad.any():
        return kish
    return min(kish, rate * (1 - rate) / np.square(weight / weight.sum() * (is_bad - rate)).sum())


def jeffreys_interval(defaults: float, loans: float) -> tuple[float, float]:
    """A 95% interval for a default rate: the middle of the same Beta distribution."""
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


def matching_weights(risk: Floats, weight: Floats, loan_risk: Floats, loans: Floats) -> Floats:
    """Weights that spread validation rows over the risks as the loans are spread.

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
