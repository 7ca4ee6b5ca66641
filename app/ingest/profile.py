"""What an upload answers with, so that the user can see that the file was understood."""

from datetime import date

import numpy as np
import polars as pl
from pydantic import BaseModel

from riskplane.app.ingest.categories import commonest_first, count_values
from riskplane.app.ingest.column_cells import TypedColumn
from riskplane.models.parsing.table import INFINITIES, Doubts, Kind

_TOP_VALUES = 10


class ValueCount(BaseModel):
    value: float | str
    count: int


class ColumnProfile(BaseModel):
    name: str
    kind: Kind
    missing: int
    distinct: int
    minimum: float | date | None = None
    maximum: float | date | None = None
    top_values: list[ValueCount] = []
    """Of a category, or of a number with so few values that it could be the outcome."""
    doubts: Doubts = Doubts()


class Profile(BaseModel):
    rows: int
    columns: list[ColumnProfile]
    warnings: list[str]


def profile_column(name: str, column: TypedColumn) -> ColumnProfile:
    values, counts = column.values, column.counts
    distinct = _count_distinct(values) if counts is None else counts.height
    facts = {
        "name": name,
        "kind": column.kind,
        "missing": values.null_count(),
        "distinct": distinct,
        "doubts": column.doubts,
    }
    if column.kind in ("number", "date"):
        finite = values.filter(~values.is_in(INFINITIES)) if column.kind == "number" else values
        facts |= {"minimum": finite.min(), "maximum": finite.max()}
    if column.kind == "category" or (column.kind == "number" and distinct <= _TOP_VALUES):
        counts = count_values(values) if counts is None else counts
        facts["top_values"] = commonest_first(counts).head(_TOP_VALUES).to_dicts()
    return ColumnProfile.model_validate(facts)


def _count_distinct(values: pl.Series) -> int:
    """NumPy's vectorised sort counts amounts in about half the time of `n_unique`."""
    ordered = np.sort(values.to_physical().drop_nulls().to_numpy())
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + (len(ordered) > 0)
