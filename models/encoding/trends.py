"""How well each shape fits the default rates of a field's bins.

A shape's *evidence* is its gain over one flat rate in the log-likelihood

    sum over bins of  defaults ln p + goods ln(1 - p),   p the isotonic fit of the bins' rates
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import xlog1py, xlogy

from riskplane.models.arrays import Floats
from riskplane.models.fields.shapes import SLOPES, Shape, Trend
from riskplane.models.sampling.sample import Tally


class Fit(NamedTuple):
    shape: Shape
    evidence: float


def best_direction(bins: Tally) -> Fit:
    return _best(fit_trend(bins, "increasing"), fit_trend(bins, "decreasing"))


def turn_with(bins: Tally, least_evidence: float) -> Fit | None:
    """The better of a peak and a valley, if it has this much evidence."""
    # No turn can beat the bins' own rates, which spares most fields the search.
    if _evidence(bins, bins.risk / bins.weight) < least_evidence:
        return None
    best = _best(fit_trend(bins, "peak"), fit_trend(bins, "valley"))
    return best if best.evidence >= least_evidence else None


def fit_trend(bins: Tally, trend: Trend) -> Fit:
    """Two slopes are tried on either side of every cut. The turn is the best fit's extreme."""
    before, *after = SLOPES[trend]
    if not after:
        return Fit(Shape(shape=trend), _evidence(bins, _isotonic(bins, before)))
    fits = [
        np.append(_isotonic(bins[:cut], before), _isotonic(bins[cut:], -before))
        for cut in range(1, len(bins.values))
    ]
    rates = max(fits, key=lambda fit: _evidence(bins, fit))
    extreme = bins[before * rates == (before * rates).max()]
    (turn,) = extreme.pooled(np.zeros(len(extreme.values), dtype=np.int64)).values
    return Fit(Shape(shape=trend, turn=turn), _evidence(bins, rates))


def chi_square(tally: Tally) -> float:
    """Pearson's: sum (defaults - n p)^2 / (n p (1 - p)), with p the pooled rate."""
    surplus, variance = _surplus(tally)
    return float((surplus**2 / variance).sum())


def trend_z(bins: Tally) -> float:
    """Cochran and Armitage's, on ranks r: sum r (defaults - n p) / sqrt(sum r^2 n p (1 - p))."""
    surplus, variance = _surplus(bins)
    ranks = bins.ranks - 0.5
    return float(ranks @ surplus / np.sqrt(ranks**2 @ variance + 1e-12))


def _best(*fits: Fit) -> Fit:
    return max(fits, key=lambda fit: fit.evidence)


def _surplus(tally: Tally) -> tuple[Floats, Floats]:
    """Each entry's defaults beyond those at the pooled rate, and their variance under that rate."""
    rate = tally.risk.sum() / tally.weight.sum()
    return tally.risk - rate * tally.weight, tally.weight * max(rate * (1 - rate), 1e-12)


def _isotonic(bins: Tally, slope: int) -> Floats:
    return isotonic_regression(bins.risk / bins.weight, weights=bins.weight, increasing=slope > 0).x


def _evidence(bins: Tally, rates: Floats) -> float:
    def likelihood(rate: Floats) -> float:
        rate = np.clip(rate, 1e-12, 1 - 1e-12)
        return float((xlogy(bins.risk, rate) + xlog1py(bins.weight - bins.risk, -rate)).sum())

    return likelihood(rates) - likelihood(bins.risk.sum() / bins.weight.sum())
