"""A table whose columns have been given a kind."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from riskplane.models.parsing.doubts import Doubts
from riskplane.models.parsing.spelling import Spelling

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
    doubts: Mapping[str, Doubts] = field(default_factory=dict)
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
