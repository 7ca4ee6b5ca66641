"""What an upload answers with, so that the user can see that the file was understood."""

from datetime import date

import polars as pl
from pydantic import BaseModel

from riskplane.app.importing.categories import commonest_first
from riskplane.models.features.table import Kind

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


class Profile(BaseModel):
    rows: int
    columns: list[ColumnProfile]
    warnings: list[str]


def profile_column(name: str, kind: Kind, values: pl.Series) -> ColumnProfile:
    facts: dict[str, object] = {}
    if kind in ("number", "date"):
        facts |= {"minimum": values.min(), "maximum": values.max()}
    distinct = 0 if kind == "category" else values.n_unique() - values.has_nulls()
    if kind == "category" or (kind == "number" and distinct <= _TOP_VALUES):
        counts = commonest_first(values)
        distinct = counts.height
        facts["top_values"] = counts.head(_TOP_VALUES).to_dicts()
    return ColumnProfile.model_validate(
        {"name": name, "kind": kind, "missing": values.null_count(), "distinct": distinct, **facts}
    )
