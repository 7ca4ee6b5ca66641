"""A protected column, as the groups that an audit compares."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.evaluation.bins import Bins, number_text
from riskplane.models.features.table import unnamed

MISSING = "(missing)"
OTHER = "(other)"
ELDERLY_FROM = 62
AGE_EDGES = (25, 35, 45, 55, ELDERLY_FROM, 70)
AGE_LABELS = ("under 25", "25 to 34", "35 to 44", "45 to 54", "55 to 61", "62 to 69", "70 and over")

_MAX_NAMED_GROUPS = 20
_MAX_NUMBER_CODES = 12
_OLDEST_AGE = 120
_AGE_WORDS = {"age", "âge", "alter", "edad", "idade", "età", "leeftijd", "年龄", "年齢"}


@dataclass(frozen=True)
class Groups:
    labels: tuple[str, ...]
    codes: Integers
    """Each row's position in `labels`."""

    def take(self, rows: Integers | Booleans) -> Self:
        return type(self)(self.labels, self.codes[rows])


def groups_of(values: pl.Series) -> Groups:
    """Categories and numeric codes as they are, ages in fixed bands, the rest in fifths."""
    name, values = values.name, unnamed(values)
    if values.dtype == pl.Date:
        name, values = "year", values.dt.year()
    if not values.dtype.is_numeric():
        return _named_groups(values.cast(pl.String))
    numbers = values.cast(pl.Float64).to_numpy()
    if _is_age_in_years(name, numbers):
        bands = np.searchsorted(AGE_EDGES, numbers, side="right")
        known = (numbers > 0) & (numbers <= _OLDEST_AGE)  # -1, 0 and 999 stand for "not known"
        return _occupied((*AGE_LABELS, MISSING), np.where(known, bands, -1))
    distinct = values.drop_nulls().unique()
    if len(distinct) <= _MAX_NUMBER_CODES:
        names = {value: number_text(value) for value in distinct}
        return _named_groups(values.replace_strict(names, default=None, return_dtype=pl.String))
    bins = Bins.of_numbers(numbers, count=5)
    labels, order = bins.labels(), bins.reading_order()
    return _occupied(tuple(labels[bin] for bin in order), np.argsort(order)[bins.assign(numbers)])


def _is_age_in_years(name: str, numbers: Floats) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    known = numbers[~np.isnan(numbers)]
    # An age may also be a band's number, or be in days.
    return bool(_AGE_WORDS.intersection(words) and len(known) and 16 <= np.median(known) <= 100)


def _named_groups(values: pl.Series) -> Groups:
    counts = values.rename("value").drop_nulls().value_counts()
    commonest = counts.sort("count", "value", descending=[True, False]).head(_MAX_NAMED_GROUPS)
    names = sorted(commonest["value"])
    codes = values.replace_strict(names, range(len(names)), default=len(names))
    return _occupied((*names, OTHER, MISSING), np.where(values.is_null(), -1, codes.to_numpy()))


def _occupied(labels: tuple[str, ...], codes: Integers) -> Groups:
    """Drop the groups that no row is in. A code of -1 is the last label."""
    used, codes = np.unique(codes % len(labels), return_inverse=True)
    return Groups(tuple(labels[code] for code in used), codes)
