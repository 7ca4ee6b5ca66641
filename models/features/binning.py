"""Weight-of-evidence bins for a scorecard, which follow each field's shape."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.features import transforms
from riskplane.models.features.encoder import EncodedColumn
from riskplane.models.features.sample import Sample, Tally
from riskplane.models.features.schema import Field
from riskplane.models.features.shape_finding import order_by_risk
from riskplane.models.features.shapes import Shape
from riskplane.models.wording import number_text

_FINE_BINS = 64
_PRIOR_ROWS = 12.0


@dataclass(frozen=True)
class Bin:
    label: str
    rows: float
    defaults: float
    log_odds: float
    """Smoothed, and relative to the whole sample: the weight of evidence with its sign turned."""


@dataclass(frozen=True)
class Binning:
    """The limits that neighbouring bins are merged to meet."""

    max_bins: int = 14
    min_bin_share: float = 0.01
    min_chi_square: float = 0.0
    min_bin_rows: float = 20.0

    def for_share(self, share: float) -> Self:
        """The limits under which this share of the rows gets bins like those of all the rows."""
        return replace(
            self, min_bin_rows=self.min_bin_rows * share, min_chi_square=self.min_chi_square * share
        )

    def learn(self, sample: Sample, field: int, shape: Shape) -> tuple[EncodedColumn, list[Bin]]:
        """The column of each value's `Bin.log_odds`, and a bin for every value it can take."""
        ordinary, odd = sample.tallies(field)
        odd_values = transforms.smoothed_log_odds(sample, odd, _PRIOR_ROWS)
        if shape.shape == "unused":
            odd_values = transforms.sure_log_odds(sample, odd)
        missing, codes = transforms.odd_entries(sample, field, odd, odd_values)
        others = [
            _odd_bin(number_text(code), odd, odd.values == code, codes[code]) for code in codes
        ]
        others.append(_odd_bin("(missing)", odd, np.isnan(odd.values), missing))
        if not len(ordinary.values):
            return transforms.lookup(field, codes, missing), [Bin("(other)", 0, 0, 0), *others]
        if shape.shape == "unused":
            everyone = Bin("any value", ordinary.weight.sum(), ordinary.risk.sum(), 0)
            return transforms.lookup(field, codes, missing), [everyone, *others]
        if sample.fields[field].kind == "number" and shape.shape != "ordered":
            knots, bins = self._of_numbers(sample, ordinary, shape)
            values = np.array([one.log_odds for one in bins])
            return EncodedColumn(field, "steps", knots, values, missing, codes), bins + others
        entries, bins = self._of_labels(sample, field, ordinary, shape)
        column = transforms.lookup(field, entries | codes, missing)
        return column, [*bins, Bin("(other)", 0, 0, 0), *others]

    def _of_numbers(self, sample: Sample, tally: Tally, shape: Shape) -> tuple[Floats, list[Bin]]:
        fine = tally.quantile_bins(_FINE_BINS)
        pooled = tally.pooled(fine)
        turn = shape.bin_of_turn(tally.values, fine)
        rates = shape.nearest(pooled.risk / pooled.weight, pooled.weight, turn)
        bin_of_value = self._coarsen(sample, pooled, rates)[fine]
        firsts = np.flatnonzero(np.diff(bin_of_value)) + 1
        knots = [_roundest(tally.values[first - 1], tally.values[first]) for first in firsts]
        labels = [_range_label(low, high) for low, high in pairwise([None, *knots, None])]
        turn = shape.bin_of_turn(tally.values, bin_of_value)
        return np.array(knots), _bins(sample, tally.pooled(bin_of_value), labels, shape, turn)

    def _of_labels(
        self, sample: Sample, field: int, tally: Tally, shape: Shape
    ) -> tuple[dict[float, float], list[Bin]]:
        described = sample.fields[field]
        if shape.shape == "free":
            shape = order_by_risk(sample, field, tally)
        order = shape.ordered_values(described)
        seen = np.isin(order, tally.values)
        ranked = tally[np.searchsorted(tally.values, order[seen])]
        fine = ranked.quantile_bins(_FINE_BINS)
        pooled = ranked.pooled(fine)
        rates = shape.nearest(pooled.risk / pooled.weight, pooled.weight)
        bin_of_seen = self._coarsen(sample, pooled, rates)[fine]
        # A value that these rows lack joins its neighbour in the order.
        bin_of_value = bin_of_seen[np.maximum(seen.cumsum() - 1, 0)]
        labels = [
            ", ".join(_name(described, code) for code in np.sort(order[bin_of_value == position]))
            for position in range(bin_of_seen[-1] + 1)
        ]
        bins = _bins(sample, ranked.pooled(bin_of_seen), labels, shape)
        entries = zip(order.tolist(), bin_of_value, strict=True)
        return {code: bins[position].log_odds for code, position in entries}, bins

    def _coarsen(self, sample: Sample, fine: Tally, rates: Floats) -> Integers:
        """Each fine bin's final bin: pool those that share a rate, then the small or alike."""
        starts = np.flatnonzero(np.diff(rates, prepend=np.nan))
        least = max(self.min_bin_share * sample.weight.sum(), self.min_bin_rows)
        while len(starts) > 1:
            weight, risk = np.add.reduceat(fine.weight, starts), np.add.reduceat(fine.risk, starts)
            # chi^2 = (p1 - p2)^2 / (p (1 - p) (1/n1 + 1/n2)), with p the pair's own rate
            pooled = (risk[1:] + risk[:-1] + 0.5) / (weight[1:] + weight[:-1] + 1)
            variance = pooled * (1 - pooled) * (1 / weight[1:] + 1 / weight[:-1])
            chi_square = np.diff(risk / weight) ** 2 / variance
            small = np.minimum(weight[1:], weight[:-1]) < least
            if small.any():
                chi_square[~small] = np.inf
            elif len(starts) <= self.max_bins and chi_square.min() >= self.min_chi_square:
                break
            starts = np.delete(starts, 1 + chi_square.argmin())
        return np.searchsorted(starts, np.arange(len(rates)), side="right") - 1


def _name(field: Field, value: float) -> str:
    return field.categories[int(value)] if field.categories else number_text(value)


def _bins(
    sample: Sample, pooled: Tally, labels: list[str], shape: Shape, turn: int = 0
) -> list[Bin]:
    smoothed = transforms.smoothed_log_odds(sample, pooled, _PRIOR_ROWS)
    # Smoothing pulls a small bin furthest, which could carry it past its neighbour.
    values = shape.nearest(smoothed, pooled.weight, turn)
    columns = (labels, pooled.weight.tolist(), pooled.risk.tolist(), values.tolist())
    return [Bin(*row) for row in zip(*columns, strict=True)]


def _odd_bin(label: str, odd: Tally, which: Booleans, log_odds: float) -> Bin:
    return Bin(label, float(odd.weight[which].sum()), float(odd.risk[which].sum()), log_odds)


def _roundest(low: float, high: float) -> float:
    """A number with few digits in (low, high], so that an edge reads well."""
    leading = math.floor(math.log10(max(abs(low), abs(high))))
    middle = float(low) / 2 + float(high) / 2
    for digits in range(-leading, 16 - leading):
        if low < (edge := round(middle, digits)) <= high:
            return edge + 0.0  # never -0.0
        if round(float(high), digits) == high:
            break
    return float(high)


def _range_label(low: float | None, high: float | None) -> str:
    if low is None:
        return "any value" if high is None else f"under {high:.15g}"
    return f"{low:.15g} and over" if high is None else f"{low:.15g} to under {high:.15g}"
