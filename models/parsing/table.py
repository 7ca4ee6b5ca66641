"""A table whose columns each have a kind, and the stand-in for infinity that tables hold."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import not_
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

from riskplane.models.parsing.spelling import DAY_ZEROS, REAL_DAYS, Spelling

Kind = Literal["number", "category", "date", "text", "list"]
Arithmetic = Literal["decimal", "binary"]
"""How expressions are worked out. Binary is only for what earlier releases stored."""
SAMPLE_TARGET = "defaulted"
UNREAD = "unread\n"
"""It starts the stored name of a column of `Table.unread`. No other name has a line break."""
INFINITY = 1e38
"""The stand-in for infinity, which JSON and several databases cannot keep.

It is beyond any amount, fits in 32 bits, and can be squared without overflow. A field whose
training rows had it takes it as a special code, and any other field refuses it.
"""
INFINITIES = (-INFINITY, INFINITY)
INFINITY_SPELLINGS = {
    sign + word: -INFINITY if sign == "-" else INFINITY
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "∞", "1.#inf")
}
"""The stand-in for each spelling of infinity, in lower case."""


class ReadingNotes(BaseModel):
    """What reading a column found that its user should know."""

    warnings: list[str] = []
    """Whole sentences, each of which names the column."""
    unread: dict[str, int] = {}
    """Cells that held something, such as `inf` or `#REF!`, and were left as missing: the
    commonest spellings, with their counts."""
    unread_cells: int = 0
    """How many there were, of every spelling."""
    special_codes: list[float] = Field([], exclude_if=not_)
    """The numbers in the column that the file declares as missing."""


class SampleCounts(BaseModel, frozen=True):
    """What became of each application when a loan history labelled it."""

    bad: int
    good: int
    indeterminate: int = Field(description="Reached `indeterminate_days`, and is not bad.")
    too_young: int = Field(description="Booked too late to be watched for the whole window.")
    lost: int = Field(description="Vanished before the window's end, or first seen after it.")
    unmatched: int = Field(description="Has no history.")

    def with_indeterminates(self, rate: float) -> float | None:
        """Return the sample's default `rate` with its indeterminates as good, if it has any."""
        good_weight = 1 + self.indeterminate / self.good
        return rate / (rate + (1 - rate) * good_weight) if self.indeterminate else None


def unnamed(column: pl.Series) -> pl.Series:
    """Rename a column so that it is safe to compute on: polars takes `^x$` for a pattern."""
    return column.alias("value")


def record_columns(lists: pl.Series) -> dict[str, pl.Series]:
    """Return each field of a column of lists, with one row's records after another's."""
    records = unnamed(lists).explode(empty_as_null=False, keep_nulls=False)
    return {one.name: unnamed(one) for one in records.struct.unnest()}


def as_lists(records: pl.Series, counts: pl.Series) -> pl.Series:
    """Deal out records in order. `counts` has each list's length, and null for a null list."""
    import pyarrow as pa  # type: ignore[import-untyped]

    ends = pl.concat([pl.Series([0]), counts.cast(pl.Int64).fill_null(0).cum_sum()]).rechunk()
    flat, nulls = records.rechunk().to_arrow(), counts.is_null().rechunk().to_arrow()
    return pl.Series("value", pa.LargeListArray.from_arrays(ends.to_arrow(), flat, mask=nulls))


@dataclass(frozen=True)
class Table:
    """Numbers are finite Float64, dates are Date, and words are String. Missing is always null.

    A list is a List of Structs of those, and its `Spelling` describes their fields.
    """

    frame: pl.DataFrame
    kinds: Mapping[str, Kind]
    spellings: Mapping[str, Spelling]
    notes: Mapping[str, ReadingNotes] = field(default_factory=dict)
    """What reading each column found."""
    derived: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns that were computed, each with those that it was computed from."""
    arithmetic: Arithmetic = "decimal"
    """How such columns are computed."""
    counts: SampleCounts | None = None
    """If a loan history gave it the column `SAMPLE_TARGET`, what became of each application."""
    never_scored: Mapping[str, str] = field(default_factory=dict)
    """Columns that no option can make a field of, each with what it is."""
    unread: Mapping[str, pl.Series] = field(default_factory=dict)
    """For a column of numbers that had other cells: their text, with null in every other row.

    To a model they are missing, but among a history's days past due such a word is a status.
    """

    def counts_of(self, target: str | None) -> SampleCounts | None:
        return self.counts if target == SAMPLE_TARGET else None

    def to_parquet(self) -> memoryview:
        """Return the bytes whose hash a version keeps."""
        file = io.BytesIO()
        unread = [cells.alias(UNREAD + name) for name, cells in self.unread.items()]
        self.frame.hstack(unread).rechunk().write_parquet(file)
        return file.getbuffer()

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for reads in self.derived.values() for name in reads))


def are_unreal(dates: pl.Series) -> pl.Series:
    """Mark the placeholders, such as 9999-12-31, and the dates with an impossible year."""
    return ~dates.is_between(*REAL_DAYS) | dates.is_in(DAY_ZEROS)


def read_infinity(value: object) -> float | None:
    """Return the stand-in for an infinite number or a spelling of one, and otherwise None."""
    if isinstance(value, float):
        return math.copysign(INFINITY, value) if math.isinf(value) else None
    return INFINITY_SPELLINGS.get(value.strip().lower()) if isinstance(value, str) else None


def as_written(number: float) -> float:
    """Return the number that a reader should see: infinity itself for its stand-in."""
    return math.copysign(math.inf, number) if number in INFINITIES else number
