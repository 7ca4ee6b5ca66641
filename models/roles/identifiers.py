"""Columns that say who a row is, and numbers that are labels rather than amounts."""

import numpy as np
import polars as pl

from riskplane.models.arrays import Floats
from riskplane.models.parsing.column_names import (
    ends_as_a_reference,
    names_a_code,
    names_a_reference,
    names_an_amount,
    names_an_identifier,
)
from riskplane.models.parsing.table import unnamed

_LEAST_IDENTITIES = 30
_NEARLY_ALL = 0.9
# A customer's number comes back with each loan, so an identifier need not be unique.
_MANY = 0.2
_ROWS_PER_CODE = 10


def sign_of_identifier(column: pl.Series) -> str | None:
    name, known = column.name, unnamed(column).drop_nulls()
    distinct = known.n_unique()
    if distinct < _LEAST_IDENTITIES:
        return None
    share = distinct / len(known)
    spread = f"it has {distinct:,} different values in {len(known):,} rows"
    named = f"its name says so, and {spread}"
    # `days_since_id_change` is no id.
    called_id = names_an_identifier(name, anywhere=share > 0.95)
    if known.dtype == pl.String:
        if share > _MANY and (called_id or names_a_reference(name)):
            return named
        return spread if share > _NEARLY_ALL else None
    values = known.to_numpy()
    if share <= _MANY or not _are_whole(values):
        return None
    if called_id or (share > 0.98 and ends_as_a_reference(name)):
        return named
    if names_an_amount(name):
        return None
    if names_a_reference(name) and (_common_digits(values) >= 5 or _is_long_and_even(values, 5)):
        return named
    pattern = _serial_pattern(values, share)
    return pattern and f"{spread}, {pattern}"


def _serial_pattern(values: Floats, distinct_share: float) -> str | None:
    """Say how whole numbers look like serial numbers. Amounts vary in length and bunch up."""
    rows, span, digits = len(values), np.ptp(values), _common_digits(values)
    if _are_round(values):
        return None
    # Amounts that were this tightly packed would repeat; serial numbers do not.
    if distinct_share == 1 and span < rows * min(rows / 20, 10):
        return "packed like serial numbers"
    if digits >= 8 or (digits >= 6 and span < values.min() / 5):
        return f"all of {digits} digits"
    if distinct_share <= _NEARLY_ALL:
        return None
    steps = np.diff(values)
    if _is_long_and_even(values, 1) and ((steps >= 0).all() or (steps <= 0).all()):
        return "which run evenly down the file"
    if _is_long_and_even(values, 7) or np.ptp(np.diff(np.unique(values))) == 0:
        return "spread evenly, as amounts are not"
    return None


def _is_long_and_even(values: Floats, digits: int) -> bool:
    """Say whether they reach so many digits, and are uniform by the Kolmogorov-Smirnov test."""
    shares = (np.sort(values) - values.min()) / np.ptp(values)
    distance = np.abs(shares - np.linspace(0, 1, len(values))).max()
    return bool(values.max() >= 10 ** (digits - 1) and distance < 2 / np.sqrt(len(values)))


def sign_of_code(column: pl.Series) -> str | None:
    """Say why a column's numbers seem to be labels, such as industries, that have no order."""
    name, values = column.name, unnamed(column).drop_nulls().to_numpy()
    distinct = np.unique(values)
    if len(distinct) < 3 or distinct[0] < 0 or not _are_whole(distinct):
        return None
    if names_a_code(name):
        return "its name says that its numbers are codes"
    digits, steps = _common_digits(distinct), np.diff(distinct)
    # Years lie side by side, a tariff's amounts are round, and a band's limits are evenly spaced.
    scattered = np.median(steps) > 10 and steps.min() < steps.max() and not _are_round(distinct)
    repeated = len(values) >= _ROWS_PER_CODE * len(distinct)
    if digits >= 4 and scattered and repeated and not names_an_amount(name):
        return f"its {len(distinct):,} values all have {digits} digits and repeat, as codes do"
    return None


def sign_of_twin(column: pl.Series, group: pl.Series) -> str | None:
    """Say why the column seems to repeat the group column, as a name does beside a ticker.

    A customer's income may also be theirs alone, so a number must be called a reference or a code.
    """
    name = column.name
    if column.dtype != pl.String and not (names_a_reference(name) or names_a_code(name)):
        return None
    pairs = pl.DataFrame({"value": unnamed(column), "group": unnamed(group)}).drop_nulls()
    in_one_group = pairs.select(pl.col("group").n_unique().over("value") == 1).to_series()
    if pairs.height > len(column) / 2 and in_one_group.sum() > _NEARLY_ALL * pairs.height:
        return f"its values each belong to one '{group.name}', so it names the same groups"
    return None


def _are_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())


def _are_round(values: Floats) -> bool:
    """Say whether most of the values end as prices and limits do."""
    return bool(np.isin(values % 100, (0, 50, 95, 99)).mean() > 0.6)


def _common_digits(values: Floats) -> int:
    """Return how many digits these whole numbers have, or 0 if they differ in that."""
    shortest, longest = (len(f"{end:.0f}") for end in (values.min(), values.max()))
    return shortest if shortest == longest and values.min() > 0 else 0
