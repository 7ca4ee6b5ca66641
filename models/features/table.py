"""A table whose columns have been given a kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import polars as pl

from riskplane.models.features.spelling import Spelling

Kind = Literal["number", "category", "date", "text"]


@dataclass(frozen=True)
class Table:
    """Numbers are finite Float64, dates are Date, the rest is String. Missing is always null."""

    frame: pl.DataFrame
    kinds: Mapping[str, Kind]
    spellings: Mapping[str, Spelling]
