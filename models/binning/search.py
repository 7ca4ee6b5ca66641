"""Choosing a field's bins for a scorecard, and each bin's log-odds under the field's shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.binning.field_bins import FieldBins
from riskplane.models.encoding import shape_finding, transforms
from riskplane.models.encoding.shape_finding import BINS, order_by_risk, own_trend
from riskplane.models.fields.bin_layout import BinLayout
from riskplane.models.fields.schema import Field
from riskplane.models.fields.shapes import SLOPES, Shape
from riskplane.models.parsing.bands import band_order
from riskplane.models.sampling.sample import Sample, Tally

_FINE_BINS = 32
_PRIOR_ROWS = 12.0
_FREE = Shape(shape="free")


@dataclass(frozen=True)
class Binned:
    bins: FieldBins
    shape: Shape
    """The shape that the bins of `run` keep. The others stand at their own default rates."""
    run: Sequence[int]
    turn: int = 0
    """The position in `run` of a peak or a valley."""
    is_the_fields_shape: bool = True
    """False if the card orders the field's values in a way of its own."""

    def log_odds(self, sample: Sample, by_bin: Tally) -> Floats:
        """Return each bin's smoothed log-odds, relative to the whole sample."""
        values, run = transforms.smoothed_log_odds(sample, by_bin, _PRIOR_ROWS), list(self.run)
        if len(run) > 1:
            values[run] = self.shape.nearest(values[run], by_bin.weight[run] + 1e-6, self.turn)
        return values


@dataclass(frozen=True)
class Binning:
    """The limits that neighbouring bins are merged to meet."""

    max_bins: int = 8
    min_bin_share: float = 0.02
    min_chi_square: float = 0.5
    min_bin_rows: float = 20.0

    def for_share(self, share: float) -> Self:
        """Scale the limits to a subsample that holds this share of the rows."""
        return replace(
            self, min_bin_rows=self.min_bin_rows * share, min_chi_square=self.min_chi_square * share
        )

    def learn(self, sample: Sample, field: int, shape: Shape) -> Binned:
        described, (ordinary, special) = sample.fields[field], sample.tallies(field)
        if (stated := sample.stated_bins.get(described.name)) is not None:
            return as_stated(FieldBins(described, stated), ordinary, shape)
        if shape.shape == "unused" or not len(ordinary.values):
            return _one_bin(sample, described, special)
        if described.kind == "number" and shape.shape != "ordered":
            layout = self._edges(sample, ordinary, shape)
            return as_stated(FieldBins(described, layout), ordinary, shape)
        if not (shape.stated and shape.order) and (bands := band_order(described.categories)):
            return self._bin_bands(sample, described, ordinary, bands, shape)
        order = shape if shape.order else order_by_risk(sample, field, ordinary)
        groups, _ = self._group_in_order(sample, ordinary, order.ordered_values(described), order)
        return Binned(_grouped(described, groups), order, range(len(groups)), 0, order is shape)

    def _edges(self, sample: Sample, tally: Tally, shape: Shape) -> BinLayout:
        edges = _round_edges(tally)
        fine = np.searchsorted(edges, tally.values, side="right")
        turn = shape.bin_of_turn(tally.values, fine)
        final = self._coarsen(sample, tally.pooled(fine), shape, turn)
        return BinLayout(edges=edges[np.diff(final) > 0].tolist())

    def _bin_bands(
        self, sample: Sample, field: Field, tally: Tally, bands: list[int], shape: Shape
    ) -> Binned:
        """Merge only neighbouring bands, whose points follow one trend if they have any."""
        order = np.array(bands, dtype=np.float64)
        ranked = _ranked(tally, order)
        trend = _FREE
        if shape.shape != "free" and len(ranked.values) > 1:
            trend = own_trend(ranked.discounted(sample.design_effect)).shape
            trend = _FREE if trend.shape == "unused" else trend
        groups, turn = self._group_in_order(sample, tally, order, trend)
        others = [[float(code)] for code in range(len(field.categories)) if code not in bands]
        return Binned(_grouped(field, groups + others), trend, range(len(groups)), turn, False)

    def _group_in_order(
        self, sample: Sample, tally: Tally, order: Floats, shape: Shape
    ) -> tuple[list[list[float]], int]:
        """Return runs of the ordered values, and which run holds the peak or valley."""
        ranked = _ranked(tally, order)
        if not len(ranked.values):
            return [order.tolist()], 0
        fine = ranked.quantile_bins(_FINE_BINS)
        turn = shape.bin_of_turn(ranked.values, fine)
        final = self._coarsen(sample, ranked.pooled(fine), shape, turn)
        # A value that these rows lack joins its neighbour in the order.
        bins = final[fine][np.maximum(np.isin(order, tally.values).cumsum() - 1, 0)]
        return [order[bins == one].tolist() for one in range(final[-1] + 1)], int(final[turn])

    def _coarsen(self, sample: Sample, fine: Tally, shape: Shape, turn: int) -> Integers:
        """Return each fine bin's final bin, pooling monotonic ties, then small or alike bins."""
        rates = shape.nearest(fine.risk / fine.weight, fine.weight, turn)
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


def as_stated(bins: FieldBins, ordinary: Tally, shape: Shape) -> Binned:
    """Keep the bins unmerged. Ranges keep the field's shape, and groups only a stated order."""
    run = range(bins.stated)
    if bins.edges is None:
        if not (shape.stated and shape.order):
            return Binned(bins, _FREE, run, is_the_fields_shape=shape.shape == "free")
        return Binned(bins, shape, [*dict.fromkeys(bins.of(shape.ordered_values(bins.field)))])
    if not len(bins.edges):
        return Binned(bins, shape if shape.stated else Shape(shape="unused"), run)
    if shape.shape not in (*SLOPES, "free"):  # the analyst takes it for an amount that matters
        shape = Shape(shape="increasing", weak=True)
        if len(ordinary.values):
            fine = ordinary.pooled(ordinary.quantile_bins(BINS))
            found = own_trend(fine).shape
            lean = shape_finding.best_direction(fine).shape.model_copy(update={"weak": True})
            shape = lean if found.shape == "unused" else found
    turn = 0 if shape.turn is None else np.searchsorted(bins.edges, shape.turn, side="right")
    return Binned(bins, shape, run, int(turn))


def _one_bin(sample: Sample, field: Field, special: Tally) -> Binned:
    """Return one bin. Null and special codes join it, unless their rate differs significantly."""
    apart = special.values[transforms.sure_log_odds(sample, special) != 0]
    layout = BinLayout(
        edges=[],
        null=None if np.isnan(apart).any() else 0,
        codes={code: 0 for code in field.special_codes if code not in apart},
    )
    return Binned(FieldBins(field, layout), Shape(shape="unused"), [0])


def _ranked(tally: Tally, order: Floats) -> Tally:
    """Return the tally of those values that have rows, with their positions as its values."""
    seen = np.isin(order, tally.values)
    ranked = tally[np.searchsorted(tally.values, order[seen])]
    return replace(ranked, values=np.flatnonzero(seen).astype(np.float64))


def _grouped(field: Field, groups: list[list[float]]) -> FieldBins:
    labels = [[field.value_of(value) for value in group] for group in groups]
    return FieldBins(field, BinLayout.model_construct(groups=labels))


def _round_edges(tally: Tally) -> Floats:
    """Return round edges near quantiles. Each may move to the middle of a neighbouring bin."""
    fine = tally.quantile_bins(_FINE_BINS)
    middles, firsts = tally.pooled(fine).values, np.flatnonzero(np.diff(fine)) + 1
    # A value that fills a bin by itself, as zero often does, keeps it to itself.
    alone = np.bincount(fine) == 1
    below, above = tally.values[firsts - 1], tally.values[firsts]
    sharp = alone[:-1] | alone[1:]
    lows, highs = np.where(sharp, below, middles[:-1]), np.where(sharp, above, middles[1:])
    return np.array(list(map(roundest, lows.tolist(), highs.tolist(), above.tolist())))


def roundest(low: float, high: float, near: float) -> float:
    """Return the number in (low, high] with the fewest digits, and of those the nearest."""
    if low < 0 <= high:
        return 0.0
    leading = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(leading, max(leading - 15, -300), -1):
        for step in (10, 5):
            unit = step * 10.0 ** (power - 1)
            nearest = round(near / unit)
            for multiple in (nearest, nearest - 1, nearest + 1):
                if low < (edge := float(f"{multiple * step}e{power - 1}")) <= high:
                    return edge
    return high
