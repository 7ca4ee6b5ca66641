"""Which fields earn a place on a scorecard.

They enter one at a time, each the one that adds most beside those that are on it. With Z the card's
columns and a constant, p its PDs and W = diag(w p (1 - p)), Rao's score test of a column x is

    chi^2 = U^2 / V,   U = r' w (y - p),   V = r' W r,   r = x less its W-weighted fit on Z

and only U > 0 counts, since no field may work against its own default rates.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, xlogy

from riskplane.models.arrays import Floats
from riskplane.models.estimators.logistic import Line, fit_logistic
from riskplane.models.sampling.sample import Sample

_RIDGE = 1.0
# Akaike's price of a coefficient. Bins are fitted to these same rows, so each beyond two earns
# some chi-square by chance, though under a shape less than a free one would.
_LEAST_CHI_SQUARE, _FOR_EACH_BIN = 2.0, 0.5
_LEAST_SHARE_OF_DEVIANCE = 3e-4


def select_fields(
    columns: Floats,
    sample: Sample,
    bins: Sequence[int],
    most: int,
    required: Sequence[int] = (),
) -> list[int]:
    """Positions of columns, as they entered. There is always at least one."""
    rate, rows = sample.mean_risk, sample.weight.sum()
    deviance = -2 * rows * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate))
    by_chance = _LEAST_CHI_SQUARE + _FOR_EACH_BIN * np.maximum(np.array(bins) - 2, 0)
    needed = np.maximum(by_chance * sample.design_effect, _LEAST_SHARE_OF_DEVIANCE * deviance)
    chosen, tried = list(required), set(required)
    line = _fit(columns, chosen, sample)
    while len(chosen) < most and len(tried) < columns.shape[1]:
        surplus = _chi_squares(columns, chosen, line, sample) - needed
        surplus[list(tried)] = -np.inf
        if surplus.max() <= 0 and chosen:
            break
        chosen.append(int(surplus.argmax()))
        tried.add(chosen[-1])
        start = Line(np.append(line.coefficients, 0), line.intercept)
        line = _fit(columns, chosen, sample, start)
        # A newcomer can leave an earlier field with nothing to say.
        kept = (line.coefficients > 0) | np.isin(chosen, required)
        if kept.any():
            chosen = [field for field, stays in zip(chosen, kept, strict=True) if stays]
            line = Line(line.coefficients[kept], line.intercept)
    return chosen


def _fit(columns: Floats, chosen: list[int], sample: Sample, start: Line | None = None) -> Line:
    rising = np.ones(len(chosen), dtype=np.int64)
    own = np.take(columns, np.array(chosen, dtype=np.int64), axis=1)
    return fit_logistic(own, sample.outcome, sample.weight, _RIDGE, rising, start=start)


def _chi_squares(columns: Floats, chosen: list[int], line: Line, sample: Sample) -> Floats:
    card = np.column_stack([columns[:, chosen], np.ones(len(columns))])
    pd = expit(card @ np.append(*line))
    residual, curvature = sample.weight * (sample.outcome - pd), sample.weight * pd * (1 - pd)
    weighted = card.T * curvature
    shared = weighted @ columns
    fit = np.linalg.solve(weighted @ card + 1e-6 * np.eye(card.shape[1]), shared)
    score = residual @ columns - (residual @ card) @ fit
    variance = np.einsum("r,rc,rc->c", curvature, columns, columns) - (shared * fit).sum(axis=0)
    return np.maximum(score, 0) ** 2 / (np.maximum(variance, 0) + 1e-3)
