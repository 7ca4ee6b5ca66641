"""What an upload answers with, so that the user can see that the file was understood."""

from datetime import date

import polars as pl
from pydantic import BaseModel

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
    filled = values.drop_nulls().alias("value")
    distinct = filled.n_unique()
    facts: dict[str, object] = {}
    if kind in ("number", "date"):
        facts |= {"minimum": filled.min(), "maximum": filled.max()}
    if kind == "category" or (kind == "number" and distinct <= _TOP_VALUES):
        counts = filled.value_counts().sort("count", "value", descending=[True, False])
        facts["top_values"] = counts.head(_TOP_VALUES).to_dicts()
    return ColumnProfile.model_validate(
        {"name": name, "kind": kind, "missing": values.null_count(), "distinct": distinct, **facts}
    )
