"""A table whose columns have been given a kind, and the cells in it that need care.

Tables and matrices hold a finite stand-in for it, since JSON and several databases have no other
way to keep it. A field whose training rows had it takes it as a special code. Any other refuses it.
"""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import not_
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

from riskplane.models.parsing.spelling import Spelling


class ReadingNotes(BaseModel):
    warnings: list[str] = []
    """Whole sentences, each of which names the column."""
    unread: dict[str, int] = {}
    """Cells that held something, such as `inf` or `#REF!`, and were left as missing: the
    commonest spellings, with their counts."""
    unread_cells: int = 0
    """How many there were, of every spelling."""
    special_codes: list[float] = Field([], exclude_if=not_)
    """The numbers in the column that the file declares as missing."""


Kind = Literal["number", "category", "date", "text"]
Arithmetic = Literal["decimal", "binary"]
"""How expressions are worked out. Binary is only for what earlier releases stored."""


def unnamed(column: pl.Series) -> pl.Series:
    """A column that is safe to compute on: polars takes a name such as `^x$` for a pattern."""
    return column.alias("value")


@dataclass(frozen=True)
class Table:
    """Numbers are finite Float64, dates are Date, the rest is String. Missing is always null."""

    frame: pl.DataFrame
    kinds: Mapping[str, Kind]
    spellings: Mapping[str, Spelling]
    notes: Mapping[str, ReadingNotes] = field(default_factory=dict)
    """What the importer was unsure of, by column."""
    derived: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns that were computed, each with those that it was computed from."""
    arithmetic: Arithmetic = "decimal"
    """How such columns are computed."""

    def to_parquet(self) -> memoryview:
        """The bytes of which a version keeps the hash."""
        file = io.BytesIO()
        self.frame.rechunk().write_parquet(file)
        return file.getbuffer()

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for reads in self.derived.values() for name in reads))


INFINITY = 1e38
"""It is beyond any amount, fits in 32 bits, and can be squared without overflow."""
INFINITIES = (-INFINITY, INFINITY)

SPELLINGS = {
    sign + word: -INFINITY if sign == "-" else INFINITY
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "∞", "1.#inf")
}
"""The keys are in lower case."""


def read_infinity(value: object) -> float | None:
    """Return the stand-in for an infinite number or a spelling of one, and otherwise None."""
    if isinstance(value, float):
        return math.copysign(INFINITY, value) if math.isinf(value) else None
    return SPELLINGS.get(value.strip().lower()) if isinstance(value, str) else None


def as_written(number: float) -> float:
    """Return the number that a reader should see: infinity itself for its stand-in."""
    return math.copysign(math.inf, number) if number in INFINITIES else number
