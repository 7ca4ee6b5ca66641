"""One field's bins while an analyst edits them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.binning.field_bins import Evidence, FieldBins, fault_of
from riskplane.models.binning.search import as_stated, roundest
from riskplane.models.encoding.shape_finding import BINS, fit_trend
from riskplane.models.errors import InputError
from riskplane.models.fields.bin_layout import MOST_BINS, BinLayout
from riskplane.models.fields.shapes import Shape, Trend
from riskplane.models.parsing.bands import band_order
from riskplane.models.sampling.sample import Sample, Tally
from riskplane.models.sampling.table_options import StatedShape

ChosenShape = Literal[Trend, "free"]


@dataclass
class BinDraft:
    """One field's bins under edit. Its ordinary bins are ranges, or else groups of values."""

    sample: Sample
    """The rows, with only this field."""
    edges: list[float] | None
    groups: list[int]
    """The bin of each of `values`, if there are no edges."""
    odd: list[int]
    """For each of `odd_values`, its ordinary bin, or -1 - n to share that of the nth of them."""
    unnamed: tuple[int, ...] = ()
    """The positions in `values` of those that no group named. Unseen values share their bin."""

    @classmethod
    def of(cls, sample: Sample, layout: BinLayout) -> Self:
        (field,), draft = sample.fields, cls(sample, None, [], [])
        bins = FieldBins(field, layout)
        if field.kind == "number" and layout.edges is not None:
            draft.edges, ordinary = list(layout.edges), list(range(bins.stated))
        else:
            draft.groups = bins.of(draft.values).tolist()
            ordinary = draft.groups
            if layout.groups is not None:
                draft.unnamed = tuple(n for n, at in enumerate(ordinary) if at == bins.stated)
        odd = bins.of(draft.odd_values).tolist()
        draft.odd = [at if at in ordinary else -1 - odd.index(at) for at in odd]
        draft.close_gaps()
        return draft

    @cached_property
    def tallies(self) -> tuple[Tally, Tally]:
        return self.sample.tallies(0)

    @property
    def values(self) -> Floats:
        return self.tallies[0].values

    @property
    def odd_values(self) -> Floats:
        """List the special codes, and then null."""
        return np.array([*self.sample.fields[0].special_codes, np.nan])

    @property
    def count(self) -> int:
        return max(self.groups, default=0) + 1 if self.edges is None else len(self.edges) + 1

    @property
    def layout(self) -> BinLayout:
        field = self.sample.fields[0]
        placed = [at if at >= 0 else self.count - 1 - at for at in self.odd]
        *codes, null = (at if at < self.count or placed.count(at) > 1 else None for at in placed)
        groups: list[list[str | float | None]] = [[] for _ in range(self.count)]
        for value, at in zip(self.values.tolist(), self.groups, strict=False):
            groups[at].append(field.value_of(value))
        last = tuple(n for n, at in enumerate(self.groups) if at == self.count - 1)
        if self.unnamed and last == self.unnamed and self.count - 1 not in placed:
            groups.pop()
        own = zip(field.special_codes, codes, strict=True)
        return BinLayout.model_validate(
            ({"groups": groups} if self.edges is None else {"edges": self.edges})
            | {"null": null, "codes": {code: at for code, at in own if at is not None}}
        )

    def fault(self, stated: StatedShape | None) -> str | None:
        return fault_of(self.sample.fields[0], self.tallies, self.layout, stated)

    def evidence(self) -> Evidence:
        bins = FieldBins(self.sample.fields[0], self.layout)
        return bins.evidence(*self.sample.population.tallies(0))

    def tied(self, shape: Shape) -> list[int]:
        """Return the bins that break the monotonic constraint, and so will share their points."""
        bins = FieldBins(self.sample.fields[0], self.layout)
        binned, by_bin = as_stated(bins, self.tallies[0], shape), bins.tally(*self.tallies)
        own = binned.log_odds(self.sample, by_bin)[list(binned.run)]
        same = np.diff(own) == 0
        is_tied = np.append(same, 0) + np.append(0, same)
        return [at for at, tie in zip(binned.run, is_tied, strict=True) if tie]

    def shape_of(self, stated: ChosenShape) -> Shape:
        """Return the shape that training would fit for a stated trend."""
        ordinary = self.tallies[0]
        if stated == "free" or len(ordinary.values) < 2:
            return Shape(shape="free")
        return fit_trend(ordinary.pooled(ordinary.quantile_bins(BINS)), stated).shape

    def merge(self, first: int) -> None:
        """Merge this bin with the next."""
        if not 0 <= first < self.count - 1:
            raise InputError("That bin has no next one to merge with.")
        if self.edges is not None:
            del self.edges[first]
        self.groups = [at - (at > first) for at in self.groups]
        self.odd = [at - (at > first) for at in self.odd]

    def split(self, which: int) -> None:
        """Halve a bin's rows: a range at a round number, and a group by its default rates."""
        ordinary = self.tallies[0]
        of_value = np.array(self.groups)
        if self.edges is not None:
            of_value = np.searchsorted(self.edges, ordinary.values, side="right")
        members = np.flatnonzero(of_value == which)
        if len(members) < 2:
            raise InputError("That bin holds only one value, so it cannot be split.")
        if self.count == MOST_BINS:
            raise InputError(f"A field may have at most {MOST_BINS} bins.")
        if self.edges is None:
            members = members[np.argsort(self._order()[members], kind="stable")]
        reached = np.cumsum(ordinary.weight[members]) / ordinary.weight[members].sum()
        low, middle, high = np.searchsorted(reached, [0.35, 0.5, 0.65]).clip(max=len(members) - 2)
        self.groups = [at + (at > which) for at in self.groups]
        self.odd = [at + (at > which) for at in self.odd]
        if self.edges is None:
            for member in members[middle + 1 :]:
                self.groups[member] += 1
        else:
            ends = ordinary.values[members[[low, high + 1, middle + 1]]]
            self.edges.insert(which, roundest(*ends.tolist()))

    def close_gaps(self) -> None:
        """Renumber the bins without empty groups. A code that had joined one gets its own bin."""
        if self.edges is None:
            kept = {old: new for new, old in enumerate(sorted(set(self.groups)))}
            self.groups = [kept[at] for at in self.groups]
        else:
            kept = {at: at for at in range(self.count)}
        self.odd = [at if at < 0 else kept.get(at, -1 - n) for n, at in enumerate(self.odd)]
        for n, at in enumerate(self.odd):
            if -n <= at < 0:  # it goes wherever the code that it joins has gone
                self.odd[n] = self.odd[-1 - at]

    def _order(self) -> Floats:
        """Return a sort key for the values: their order as bands, or else their default rate."""
        ordinary = self.tallies[0]
        if bands := band_order(self.sample.fields[0].categories):
            places = {code: place for place, code in enumerate(bands)}
            return np.array([places.get(int(code), len(bands)) for code in ordinary.values])
        return ordinary.risk / ordinary.weight
