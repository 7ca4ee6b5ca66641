"""One field's bins: which values each holds, and what its rows say of it.

WoE = ln(share of goods / share of defaults)
IV  = sum over bins of (share of goods - share of defaults) WoE
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict
from pydantic import Field as Described

from riskplane.models.arrays import Floats, Integers
from riskplane.models.encoding.encoder import EncodedColumn
from riskplane.models.errors import InputError
from riskplane.models.fields.bin_layout import BinLayout
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.spelling import category_key
from riskplane.models.parsing.table import as_written, read_infinity
from riskplane.models.sampling.sample import Sample, Tally, totals
from riskplane.models.sampling.table_options import StatedShape
from riskplane.models.wording import listed, number_text

MISSING, OTHER = "(missing)", "(other)"


class Bin(BaseModel):
    model_config = ConfigDict(frozen=True)

    label: str
    low: float | None = Described(None, description="The start of its range, which it includes.")
    high: float | None = Described(None, description="The start of the next one.")
    values: tuple[str, ...] | tuple[float, ...] = Described(
        (), description="The categories or codes that it holds. No range holds a special code."
    )
    null: bool = Described(False, description="Whether it holds null.")
    rows: float = Described(description="Its rows, or the sum of their weights if they have any.")
    defaults: float
    woe: float = Described(description="Above 0 is safer than the average. 0 if it is empty.")

    @property
    def default_rate(self) -> float | None:
        return self.defaults / self.rows if self.rows else None


class Evidence(NamedTuple):
    bins: list[Bin]
    information_value: float


class FieldBins:
    """A field's bins: the layout's own, and then those for other values, each code and null."""

    def __init__(self, field: Field, layout: BinLayout) -> None:
        self.field, self.layout = field, layout
        self.edges = None if layout.edges is None else np.array(layout.edges, dtype=np.float64)
        self.stated = len(layout.groups or ()) if self.edges is None else len(self.edges) + 1
        """How many bins the layout states. With groups, the next is for every other value."""
        self._exact: dict[float, int] = {}
        odd = dict[float | None, int]() | layout.codes
        odd |= {} if layout.null is None else {None: layout.null}
        further = sorted({at for at in odd.values() if at >= self.stated})
        self.count = self.stated + (self.edges is None)
        renumbered = dict(zip(further, range(self.count, self.count + len(further)), strict=True))
        odd = {value: renumbered.get(at, at) for value, at in odd.items()}
        self.count += len(further)
        for position, group in enumerate(layout.groups or ()):
            for label in group:
                if label is None:
                    odd[None] = position
                elif (value := matrix_value(field, label)) is not None:
                    self._exact[value] = position
        for value in (*field.special_codes, None):
            if value not in odd and value not in self._exact:
                odd[value], self.count = self.count, self.count + 1
        self._null = odd.pop(None)
        self._exact |= {value: at for value, at in odd.items() if value is not None}

    def of(self, values: Floats) -> Integers:
        """Return each value's bin."""
        bins = np.full(len(values), self.stated)
        if self.edges is not None:
            bins = np.searchsorted(self.edges, values, side="right")
        if self._exact:
            keys, entries = map(np.array, zip(*sorted(self._exact.items()), strict=True))
            nearest = np.searchsorted(keys, values).clip(max=len(keys) - 1)
            bins = np.where(keys[nearest] == values, entries[nearest], bins)
        return np.where(np.isnan(values), self._null, bins)

    def tally(self, *by_value: Tally) -> Tally:
        """Return a tally with an entry for each bin, empty or not."""
        weight, risk = np.zeros((2, self.count))
        for part in by_value:
            bins = self.of(part.values)
            weight += totals(bins, part.weight, self.count)
            risk += totals(bins, part.risk, self.count)
        return Tally(np.arange(self.count, dtype=np.float64), weight, risk)

    def column(self, position: int, by_bin: Floats) -> EncodedColumn:
        exact = {value: float(by_bin[at]) for value, at in self._exact.items()}
        knots = np.empty(0) if self.edges is None else self.edges
        steps = by_bin[[self.stated]] if self.edges is None else by_bin[: self.stated]
        return EncodedColumn(position, "steps", knots, steps, float(by_bin[self._null]), exact)

    def evidence(self, *by_value: Tally) -> Evidence:
        tally = self.tally(*by_value)
        woe, information_value = weights_of_evidence(tally)
        held: list[list[float]] = [[] for _ in range(self.count)]
        unnamed = (v for part in by_value if self.edges is None for v in part.values.tolist())
        for value in sorted({*self._exact, *filter(math.isfinite, unnamed)}):
            if self.field.value_of(value) is not None:  # an unseen category has no name
                held[self._exact.get(value, self.stated)].append(value)
        ends = [] if self.edges is None else [*pairwise([None, *self.edges.tolist(), None])]
        ends += [(None, None)] * (self.count - len(ends))
        bins = [
            Bin(
                label=", ".join(self._label_parts(at, *ends[at], held[at])),
                low=ends[at][0],
                high=ends[at][1],
                values=[self.field.value_of(value) for value in held[at]],
                null=at == self._null,
                rows=tally.weight[at],
                defaults=tally.risk[at],
                woe=woe[at],
            )
            for at in range(self.count)
        ]
        return Evidence(bins, information_value)

    def _label_parts(
        self, at: int, low: float | None, high: float | None, held: list[float]
    ) -> Iterator[str]:
        """Describe a bin so that someone who scores by hand finds exactly one for a value."""
        if self.edges is not None and at < self.stated:
            codes = np.array(self.field.special_codes)
            inside = codes[np.searchsorted(self.edges, codes, side="right") == at].tolist()
            apart = " or ".join(_digits(code) for code in inside if code not in held)
            yield _range_words(low, high) + f" (not {apart})" * bool(apart)
        for value in map(self.field.value_of, held):
            yield _quoted_if_unclear(value) if isinstance(value, str) else _digits(value or 0)
        if self.edges is None and at == self.stated:
            yield OTHER
        if at == self._null:
            yield MISSING


def matrix_value(field: Field, label: str | float | bool) -> float | None:
    """Return a label's value in the field matrix, or None if the field cannot hold it."""
    if field.kind == "category":
        return field.category_codes.get(category_key(label))
    if (infinity := read_infinity(label)) is not None:
        return infinity
    with suppress(ValueError, OverflowError):
        return number if math.isfinite(number := float(label)) else None
    return None


def weights_of_evidence(bins: Tally) -> tuple[Floats, float]:
    """Return each WoE, and the IV. A bin that lacks one outcome is given half a row of each."""
    defaults, goods = bins.risk, bins.weight - bins.risk
    filled, is_pure = bins.weight > 0, np.minimum(defaults, goods) < 1e-9
    good_share = (goods + 0.5 * is_pure) / max(goods.sum(), 0.5)
    default_share = (defaults + 0.5 * is_pure) / max(defaults.sum(), 0.5)
    woe = np.where(filled, np.log(good_share / default_share), 0.0)
    return woe, float((good_share - default_share) @ woe)


def _digits(number: float) -> str:
    """Write every digit, so that the label is exactly the edge."""
    return repr(as_written(float(number))).removesuffix(".0")


def _range_words(low: float | None, high: float | None) -> str:
    if low is None:
        return "any value" if high is None else f"under {_digits(high)}"
    return (
        f"{_digits(low)} and over" if high is None else f"{_digits(low)} to under {_digits(high)}"
    )


def _quoted_if_unclear(category: str) -> str:
    return f"“{category}”" if "," in category or category in (MISSING, OTHER) else category


def check_bins(sample: Sample) -> None:
    """Raise InputError for stated bins that do not fit the sample, naming the field and bin."""
    for field, described in enumerate(sample.fields):
        if (layout := sample.stated_bins.get(described.name)) is not None:
            shape = sample.stated_shapes.get(described.name)
            if cause := fault_of(described, sample.tallies(field), layout, shape):
                raise InputError(f"The `bins` of {listed([described.name])} {cause}.", field="bins")


def fault_of(
    described: Field, tallies: tuple[Tally, Tally], layout: BinLayout, shape: StatedShape | None
) -> str | None:
    """Return what is wrong with a layout, in words that follow "the bins"."""
    if cause := layout.fault():
        return cause
    if codes := [code for code in layout.codes if code not in described.special_codes]:
        return f"place {number_text(codes[0])}, which is not among the field's `special_codes`"
    held = {*tallies[0].values.tolist(), *described.special_codes}
    held |= set(range(len(described.categories)))
    labels = [label for group in layout.groups or () for label in group if label is not None]
    if strange := [label for label in labels if matrix_value(described, label) not in held]:
        return f"name {listed(strange)}, which no training row has"
    if len({matrix_value(described, label) for label in labels}) < len(labels):
        return "place one value twice, in two spellings"
    bins = FieldBins(described, layout)
    own = tallies if bins.edges is None else tallies[:1]
    for position in np.flatnonzero(bins.tally(*own).weight[: bins.stated] == 0):
        label = bins.evidence(*tallies).bins[position].label
        return f"have an empty one: no training row is in {listed([label])}"
    return _clash_with_shape(bins, shape)


def _clash_with_shape(bins: FieldBins, shape: StatedShape | None) -> str | None:
    if shape is None or shape == "free":
        return None
    if not isinstance(shape, list):
        return None if bins.edges is not None else f"must be edges, since its shape is {shape}"
    if bins.edges is not None:
        return "must be groups, since `monotone` gives an order of its values"
    order = bins.of(np.array([matrix_value(bins.field, label) for label in shape], dtype=float))
    runs = order[np.diff(order, prepend=-1) != 0]
    if len(runs) > len(set(runs.tolist())):
        return "join values that are not neighbours in the order under `monotone`"
    return None
