"""A protected column, as the groups that an audit compares."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.metrics.bins import Bins
from riskplane.models.parsing.column_names import protected_basis
from riskplane.models.parsing.table import unnamed
from riskplane.models.wording import number_text

MISSING = "(missing)"
OTHER = "(other)"
MIN_GROUP_ROWS = 30
ELDERLY_FROM = 62
AGE_EDGES = (25, 35, 45, 55, ELDERLY_FROM, 70)
AGE_LABELS = ("under 25", "25 to 34", "35 to 44", "45 to 54", "55 to 61", "62 to 69", "70 and over")
AGE_BASES = ("age", "date of birth")

# Past this many, a group is named only if it is large enough to compare.
_FEW_GROUPS = 30
_MOST_GROUPS = 250
_FEW_NUMBERS = 12
_USUAL_AGES = (16, 100)
_OLDEST_AGE = 120
_DAYS_A_YEAR = 365.25
# Years and months; then days, which count from birth or back to it.
_AGE_UNITS_A_YEAR = (1, 12, _DAYS_A_YEAR, -_DAYS_A_YEAR)


@dataclass(frozen=True)
class Groups:
    labels: tuple[str, ...]
    codes: Integers
    """Each row's position in `labels`."""

    def take(self, rows: Integers | Booleans) -> Self:
        return type(self)(self.labels, self.codes[rows])


def groups_of(values: pl.Series) -> Groups:
    """Make a group of each category or code. Ages are banded, and amounts cut into fifths."""
    basis, values = protected_basis(values.name), unnamed(values)
    if values.dtype == pl.Date:
        basis, values = "date of birth", values.dt.year()
    if not values.dtype.is_numeric():
        return _named_groups(values.cast(pl.String))
    numbers = values.cast(pl.Float64).to_numpy()
    if basis is None and _spread_like_ages(numbers):
        basis = "age"
    if basis in AGE_BASES and (units := age_units(numbers)):
        return _age_bands(numbers / units, AGE_LABELS)
    this_year = datetime.date.today().year
    if basis in AGE_BASES and _usual_ages(this_year - numbers):
        # The table does not say when its applicants applied, so the labels name the year.
        return _age_bands(this_year - numbers, [f"{band} in {this_year}" for band in AGE_LABELS])
    if _are_amounts(numbers):
        bins = Bins.of_numbers(numbers, count=5)
        labels, order = bins.labels(), bins.reading_order()
        fifths = np.argsort(order)[bins.assign(numbers)]
        return _occupied(tuple(labels[bin] for bin in order), fifths)
    return _named_groups(values)


def age_units(ages: Floats) -> float | None:
    """Return how many of the column's units make a year, or None if it holds no ages."""
    return next((units for units in _AGE_UNITS_A_YEAR if _usual_ages(ages / units)), None)


def are_known_ages(years: Floats) -> Booleans:
    """Mark the real ages. Values such as -1, 0 and 999 stand for "not known"."""
    return (years > 0) & (years <= _OLDEST_AGE)


def _usual_ages(years: Floats) -> bool:
    known = years[~np.isnan(years)]
    return bool(len(known) and _USUAL_AGES[0] <= np.median(known) <= _USUAL_AGES[1])


def _spread_like_ages(numbers: Floats) -> bool:
    """Recognise ages under a name in any language: adults, in most years of some decades."""
    known = numbers[~np.isnan(numbers)]
    adult = known[(known >= _USUAL_AGES[0]) & (known <= _USUAL_AGES[1])]
    years = np.unique(np.floor(adult))
    mostly_adult = len(adult) >= 0.95 * len(known)
    return bool(mostly_adult and len(years) >= 20 and len(years) > np.ptp(years) / 2)


def _age_bands(ages: Floats, labels: Sequence[str]) -> Groups:
    bands = np.searchsorted(AGE_EDGES, ages, side="right")
    return _occupied((*labels, MISSING), np.where(are_known_ages(ages), bands, -1))


def _are_amounts(numbers: Floats) -> bool:
    """Tell amounts, such as an estimated probability of a race, from codes, which repeat."""
    known = numbers[~np.isnan(numbers)]
    distinct = len(np.unique(known))
    measured = (known != np.floor(known)).any() or distinct > len(known) / 2
    return bool(distinct > _FEW_NUMBERS and measured)


def _named_groups(values: pl.Series) -> Groups:
    counts = values.drop_nulls().value_counts().sort("count", "value", descending=[True, False])
    comparable = counts.filter(pl.col("count") >= MIN_GROUP_ROWS).height
    kept = sorted(counts["value"].head(min(max(comparable, _FEW_GROUPS), _MOST_GROUPS)))
    labels = [value if isinstance(value, str) else number_text(value) for value in kept]
    codes = values.replace_strict(kept, range(len(kept)), default=len(kept))
    return _occupied((*labels, OTHER, MISSING), np.where(values.is_null(), -1, codes.to_numpy()))


def _occupied(labels: tuple[str, ...], codes: Integers) -> Groups:
    """Drop the groups that no row is in. A code of -1 is the last label."""
    used, codes = np.unique(codes % len(labels), return_inverse=True)
    return Groups(tuple(labels[code] for code in used), codes)
