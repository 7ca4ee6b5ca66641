"""Fixed bins for one column of the field matrix, chosen once from reference rows."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.fields.schema import UNSEEN, Field
from riskplane.models.metrics.results import Result
from riskplane.models.parsing.table import as_written
from riskplane.models.wording import number_text

_MAX_NAMED_CATEGORIES = 15
_MIN_CATEGORY_ROWS = 10

# Every column ends with these bins. OTHER_BIN exists only for categories.
OTHER_BIN, UNSEEN_BIN, MISSING_BIN = -3, -2, -1


class Bins(Result):
    """A column's bins, in order: each of `values`, the ranges between `edges`, unseen, and null.

    A category column has no edges, so its one range holds every category without its own bin.
    """

    kind: Literal["number", "category"]
    values: tuple[float, ...] = ()
    """The single values that have a bin of their own, in ascending order."""
    edges: tuple[float, ...] = ()
    """The edges, in ascending order. A range includes its upper edge."""

    @classmethod
    def of_numbers(
        cls, column: Floats, special_codes: Sequence[float] = (), count: int = 10
    ) -> Self:
        """Cut at quantiles. A value that would fill a range by itself gets its own bin."""
        ordinary = column[~np.isnan(column) & ~np.isin(column, special_codes)]
        distinct, rows = np.unique(ordinary, return_counts=True)
        common = distinct[(rows >= len(ordinary) / count) & (rows > 1)]
        quantiles = distinct[_quantile_positions(rows, count)]
        return cls(
            kind="number",
            values=np.union1d(common, special_codes).tolist(),
            edges=np.union1d(quantiles, common).tolist(),
        )

    @classmethod
    def of_scores(cls, scores: Floats, count: int = 10) -> Self:
        """Cut at quantiles, but between two scores, so that rounding moves no block of ties."""
        distinct, rows = np.unique(scores, return_counts=True)
        below = np.unique(np.minimum(_quantile_positions(rows, count), len(distinct) - 2))
        return cls(kind="number", edges=((distinct[below] + distinct[below + 1]) / 2).tolist())

    @classmethod
    def of_field(cls, field: Field, column: Floats) -> Self:
        """Cut numbers at quantiles, or give each of the commonest categories its own bin."""
        if field.kind != "category":
            return cls.of_numbers(column, field.special_codes)
        codes, rows = np.unique(column[column >= 0], return_counts=True)
        commonest = np.argsort(-rows, kind="stable")[:_MAX_NAMED_CATEGORIES]
        named = commonest[rows[commonest] >= _MIN_CATEGORY_ROWS]
        return cls(kind="category", values=np.sort(codes[named]).tolist())

    @property
    def size(self) -> int:
        return len(self.values) + len(self.edges) + 3

    def assign(self, column: Floats) -> Integers:
        """Return each row's bin."""
        bins = len(self.values) + np.searchsorted(self.edges, column)
        if self.values:
            nearest = np.minimum(np.searchsorted(self.values, column), len(self.values) - 1)
            bins = np.where(np.take(self.values, nearest) == column, nearest, bins)
        if self.kind == "category":
            bins[column == UNSEEN] = self.size + UNSEEN_BIN
        bins[np.isnan(column)] = self.size + MISSING_BIN
        return bins

    def labels(self, categories: Sequence[str] = ()) -> tuple[str, ...]:
        if self.kind == "category":
            known = [*(categories[int(code)] for code in self.values), "(other)"]
        else:
            ranges = zip((None, *self.edges), (*self.edges, None), strict=True)
            known = [
                *(number_text(as_written(x)) for x in self.values),
                *(self._range_text(*r) for r in ranges),
            ]
        return (*known, "(unseen)", "(missing)")

    def reading_order(self, special_codes: Sequence[float] = ()) -> list[int]:
        """Return the bins with each single amount among the ranges, and the codes after them."""
        tops = [np.inf if value in special_codes else value for value in self.values]
        tops += [*self.edges, np.inf]
        known = sorted(range(len(tops)), key=lambda bin: (tops[bin], bin < len(self.values)))
        return [*known, self.size + UNSEEN_BIN, self.size + MISSING_BIN]

    def _range_text(self, low: float | None, high: float | None) -> str:
        parts = [] if low is None else [f"over {number_text(low)}"]
        if high is not None:
            parts.append(f"{'under' if high in self.values else 'up to'} {number_text(high)}")
        return ", ".join(parts) or "any value"


def _quantile_positions(rows: Integers, count: int) -> Integers:
    """Return the positions of the distinct values that cut the rows into `count` parts."""
    if not len(rows):
        return rows
    return np.searchsorted(np.cumsum(rows), rows.sum() * np.arange(1, count) / count)
