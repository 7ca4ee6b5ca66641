"""A scorecard before its points: every field's bins, and the fields that are on it.

Fields enter one at a time, by forward selection. With Z the card's
columns and a constant, p its PDs and W = diag(w p (1 - p)), Rao's score test of a column x is

    chi^2 = U^2 / V,   U = r' w (y - p),   V = r' W r,   r = x less its W-weighted fit on Z

and only U > 0 counts, since no field may work against its own default rates.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, xlogy

from riskplane.models.arrays import Floats
from riskplane.models.binning.search import Binning
from riskplane.models.encoding.encoder import EncodedColumn
from riskplane.models.encoding.encodings import FEW_CATEGORIES, Encoding, Feature
from riskplane.models.encoding.shape_finding import find_shape
from riskplane.models.encoding.transforms import cross_fitted
from riskplane.models.estimators.logistic import Line, fit_logistic
from riskplane.models.sampling.sample import Sample
from riskplane.models.training.shaping import find_shapes

MOST_FIELDS = 15
_RIDGE = 1.0
# A coefficient must earn the AIC penalty of 2. Bins are fitted to these same rows, so each beyond
# two earns some chi-square by chance, though less under a monotonic constraint.
_LEAST_CHI_SQUARE, _FOR_EACH_BIN = 2.0, 0.5
_LEAST_SHARE_OF_DEVIANCE = 3e-4


def select_fields(
    columns: Floats,
    sample: Sample,
    bins: Sequence[int],
    most: int,
    required: Sequence[int] = (),
) -> list[int]:
    """Return the positions of the chosen columns in order of entry. There is at least one."""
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
        # A new field can make an earlier one redundant.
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


class Card:
    """A scorecard's bins and fields.

    A field whose bins are stated is always on it. So is a derived one that has a trend.
    """

    def __init__(self, sample: Sample, binning: Binning, most_fields: int) -> None:
        self.sample, self._binning, self.most_fields = sample, binning, most_fields
        self.shapes = find_shapes(sample)
        self.binned = [binning.learn(sample, *numbered) for numbered in enumerate(self.shapes)]
        self.log_odds = [
            one.log_odds(sample, one.bins.tally(*sample.tallies(field)))
            for field, one in enumerate(self.binned)
        ]
        """The log-odds of each field's bins, without regard to the other fields."""
        self.all_fields = Encoding(sample, list(map(self._feature, range(len(self.binned)))))
        fields = list(enumerate(sample.fields))
        stated = [at for at, field in fields if field.name in sample.stated_bins]
        derived = [at for at, field in fields if field.expression and at not in stated]
        derived = [at for at in derived if np.ptp(self.log_odds[at]) > 1e-9]
        required = stated + derived[: max(most_fields - len(stated), 0)]
        bins = [len(np.unique(values[values != 0])) for values in self.log_odds]
        columns = self.all_fields.training_columns()
        self.chosen = sorted(select_fields(columns, sample, bins, most_fields, required))
        self.encoding = Encoding(sample, [self.all_fields.features[at] for at in self.chosen])

    def _feature(self, field: int) -> Feature:
        column = self.binned[field].bins.column(field, self.log_odds[field])
        described, values = self.sample.fields[field], None
        many = len(column.exact) - len(described.special_codes) > FEW_CATEGORIES
        if many and described.name not in self.sample.stated_bins:
            values = cross_fitted(self._rebinned, self.sample, field)
        return Feature(column, direction=1, training_values=values)

    def _rebinned(self, rows: Sample, field: int) -> EncodedColumn:
        binned = self._binning.learn(rows, field, find_shape(rows, field))
        by_bin = binned.log_odds(rows, binned.bins.tally(*rows.tallies(field)))
        return binned.bins.column(field, by_bin)
