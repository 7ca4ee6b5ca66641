"""Whether probabilities of default match the default rates that followed."""

import numpy as np
from scipy.special import expit, logit

from riskplane.models.arrays import Floats
from riskplane.models.metrics.backtests import effective_loans, jeffreys_interval
from riskplane.models.metrics.ranking import RankedRows
from riskplane.models.metrics.results import Result

_BINS = 10
_NEWTON_STEPS = 100


class CalibrationBin(Result):
    rows: int
    share: float
    mean_pd: float
    default_rate: float
    low: float
    high: float
    """A 95% interval for the default rate."""


def clip_probability(probability: Floats) -> Floats:
    """Keep logarithms finite."""
    return np.clip(probability, 1e-15, 1 - 1e-15)


def calibration_bins(ranked: RankedRows) -> list[CalibrationBin]:
    """Return bins of about equal weight, for rows ranked by PD. Equal PDs share a bin."""
    at_level = ranked.bads + ranked.goods
    middle = (np.cumsum(at_level) - at_level / 2) / at_level.sum()
    bin_of_row = np.minimum(middle * _BINS, _BINS - 1).astype(int)[ranked.levels]
    weight, pd = ranked.bad_weight + ranked.good_weight, ranked.risks[ranked.levels]

    result = []
    for index in np.unique(bin_of_row[weight > 0]):
        rows = np.flatnonzero(bin_of_row == index)
        rate = ranked.bad_weight[rows].sum() / weight[rows].sum()
        size = effective_loans(ranked.bad_weight[rows] > 0, weight[rows])
        low, high = jeffreys_interval(rate * size, size)
        result.append(
            CalibrationBin(
                rows=len(rows),
                share=weight[rows].sum() / weight.sum(),
                mean_pd=np.average(pd[rows], weights=weight[rows]),
                default_rate=rate,
                low=low,
                high=high,
            )
        )
    return result


def calibration_slope(ranked: RankedRows) -> float | None:
    """Return the b of the logistic regression logit P(default) = a + b logit(PD).

    It is None where the PDs separate the classes or are all alike, as no finite b is then best.
    """
    bads, goods = ranked.bads, ranked.goods
    x = logit(clip_probability(ranked.risks))
    if x[bads > 0].min() >= x[goods > 0].max() or x[goods > 0].min() >= x[bads > 0].max():
        return None
    weight = bads + goods
    spread = x.std()
    design = np.stack([np.ones_like(x), (x - np.average(x, weights=weight)) / spread])

    def loss(coefficients: Floats) -> float:
        z = coefficients @ design
        return float(weight @ np.logaddexp(0, z) - bads @ z)

    coefficients = np.array([logit(bads.sum() / weight.sum()), 0.0])
    for _ in range(_NEWTON_STEPS):
        p = expit(coefficients @ design)
        hessian = (design * (weight * p * (1 - p))) @ design.T
        step = np.linalg.lstsq(hessian, design @ (weight * p - bads))[0]
        # With rare defaults a full Newton step can overshoot.
        before = loss(coefficients)
        while np.abs(step).max() > 1e-7 and loss(coefficients - step) > before:
            step /= 2
        coefficients -= step
        if np.abs(step).max() <= 1e-7:
            return float(coefficients[1] / spread)
    return None
