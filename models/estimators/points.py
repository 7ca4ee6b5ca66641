"""Each bin's log-odds, corrected for what the other fields already say.

Logistic regression gives a field one coefficient b, so its bins keep the spacing of their own
weights of evidence x. Where fields overlap, the right spacing differs. This minimises

    log loss + ridge/2 * sum over bins of (p - b x)^2,   subject to p rising with x in each field,

one field at a time: a Newton step for each bin, then an isotonic regression.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit

from riskplane.models.arrays import Floats, Integers
from riskplane.models.estimators.logistic import Line
from riskplane.models.sampling.sample import totals

_LONGEST_STEP = 1.0


@dataclass(frozen=True)
class Curve:
    """A field's log-odds as a rising function of its column."""

    levels: Floats
    log_odds: Floats

    def __call__(self, values: Floats) -> Floats:
        return np.interp(values, self.levels, self.log_odds)


class BinnedColumns:
    def __init__(self, columns: Floats, outcome: Integers, weight: Floats) -> None:
        self._levels = [np.unique(column) for column in columns.T]
        self._bins = [
            np.searchsorted(levels, column).astype(np.uint16)
            for levels, column in zip(self._levels, columns.T, strict=True)
        ]
        self._outcome, self._weight = outcome, weight

    def refine(self, line: Line, ridge: float, cycles: int = 5) -> list[Curve]:
        """Return each field's curve. The intercept stays, and further cycles change very little."""
        centres = [b * levels for b, levels in zip(line.coefficients, self._levels, strict=True)]
        points = [centre.copy() for centre in centres]
        fields = list(zip(self._bins, centres, points, strict=True))
        log_odds = line.intercept + sum(own[bins] for bins, _, own in fields)
        for bins, centre, own in fields * cycles:
            pd = expit(log_odds)
            gradient = totals(bins, self._weight * (self._outcome - pd)) - ridge * (own - centre)
            curvature = totals(bins, self._weight * pd * (1 - pd)) + ridge
            step = isotonic_regression(own + gradient / curvature, weights=curvature).x - own
            # Part of the way between two rising curves is a rising curve.
            step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
            own += step
            log_odds += step[bins]
        # The running maximum only undoes rounding, which could put tied bins out of order.
        rising = map(np.maximum.accumulate, points)
        return [Curve(*curve) for curve in zip(self._levels, rising, strict=True)]
