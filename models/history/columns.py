"""The columns that a request names in a history or in its applications, and their months."""

from collections.abc import Mapping
from enum import Enum

import polars as pl
from pydantic import BaseModel

from riskplane.models.arrays import Integers
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import ReadingNotes, Table, are_unreal, unnamed
from riskplane.models.sampling.labels import as_text
from riskplane.models.wording import listed, suggestion

_LONGEST_SPAN = 1_200
_LONGEST_HOLE = 60
_LARGEST_COUNT = 30_000  # A spreadsheet's count of days has been above this since 1982.
_YEAR_MONTHS = 1800_01, 2199_12
_MAY_HOLD_WORDS = ("loan_column", "arrears_column", "status_column")


class Calendar(Enum):
    """How a column gives its months."""

    DATED = "dates"
    """A month is held as 12 * year + month - 1."""
    COUNTED = "counts of months"

    def written(self, month: int) -> str:
        return f"{month // 12}-{month % 12 + 1:02}" if self is Calendar.DATED else str(month)

    def as_column(self, months: Integers) -> pl.Series:
        if self is Calendar.COUNTED:
            return pl.Series(months, dtype=pl.Float64)
        month = pl.lit(pl.Series(months))
        return pl.select(pl.date(month // 12, month % 12 + 1, 1)).to_series()


def with_its_words(table: Table, name: str) -> pl.Series:
    """Return a column, as text if it had words among its numbers."""
    values = unnamed(table.frame.get_column(name))
    return as_text(values).fill_null(table.unread[name]) if name in table.unread else values


def in_one_case(*sides: pl.Series) -> tuple[pl.Series, ...]:
    """Return keys in lower case, unless case alone tells two keys of one side apart.

    An upload gives each key its commonest spelling, which two files need not agree on.
    """
    if sides[0].dtype != pl.String:
        return sides
    lower = tuple(keys.str.to_lowercase() for keys in sides)
    are_apart = (a.n_unique() == b.n_unique() for a, b in zip(sides, lower, strict=True))
    return lower if all(are_apart) else sides


def named_columns(options: BaseModel) -> dict[str, str]:
    """Return each option that names a column, with that column."""
    return {key: name for key, name in options if key.endswith("_column") and name is not None}


class Columns:
    """A table's columns, by the option that names each. `part` is that of the request."""

    def __init__(self, table: Table, part: str, names: Mapping[str, str]) -> None:
        self._table, self._part, self._names = table, part, names
        options: dict[str, str] = {}
        for option, name in names.items():
            if name not in table.kinds:
                hint = f"{suggestion(name, table.kinds)} Its columns are {listed(table.kinds)}."
                raise self.error(option, f"is not a column of the {part}.{hint}")
            if options.setdefault(name, option) != option:
                raise self.error(option, f"cannot also be the `{options[name]}`.")

    def title(self, option: str) -> str:
        return f"`{option}` {listed([self._names[option]])}"

    def error(self, option: str, cause: str) -> InputError:
        return InputError(f"{self.title(option)} {cause}", field=f"{self._part}.{option}")

    def values(self, option: str) -> pl.Series:
        """Return a column of which no cell was lost at upload."""
        name = self._names[option]
        unread = self._table.notes.get(name, ReadingNotes()).unread
        if unread and (option not in _MAY_HOLD_WORDS or name not in self._table.unread):
            raise self.error(
                option,
                f"had cells that could not be read, such as {listed(unread)}. Correct them, and "
                "upload the file again.",
            )
        return with_its_words(self._table, name)

    def filled(self, option: str) -> pl.Series:
        values = self.values(option)
        if values.has_nulls():
            row = values.is_null().arg_true()[0] + 1
            raise self.error(option, f"is blank in row {row:,} of the {self._part}'s data.")
        return values

    def months(self, option: str, *, may_be_blank: bool = False) -> tuple[Calendar, pl.Series]:
        """Read dates, numbers such as 202403, or counts of months."""
        values = self.values(option) if may_be_blank else self.filled(option)
        distinct = values.drop_nulls().unique().sort()
        if distinct.is_empty():
            raise self.error(option, "is empty.")
        calendar, months = self._as_months(option, distinct)
        if months[-1] - months[0] > _LONGEST_SPAN:
            ends = listed(as_text(distinct[[0, -1]]))
            raise self.error(option, f"spans more than {_LONGEST_SPAN:,} months: {ends}.")
        # Read as counts, 2112 and 2201 are 89 months apart. Bookings may really be so sparse.
        after_hole = (months.diff() > _LONGEST_HOLE).arg_true()
        if option == "period_column" and calendar is Calendar.COUNTED and len(after_hole):
            ends = listed(as_text(distinct.slice(after_hole[0] - 1, 2)))
            raise self.error(
                option,
                f"has no month between {ends}. If these are years and months, write them as "
                "dates, or as numbers such as 202403.",
            )
        return calendar, values.replace_strict(distinct, months.cast(pl.Int32), default=None)

    def _as_months(self, option: str, values: pl.Series) -> tuple[Calendar, pl.Series]:
        if values.dtype == pl.Date:
            if len(unreal := values.filter(are_unreal(values))):
                raise self.error(option, f"holds {listed(unreal)}, which is not a real day.")
            return Calendar.DATED, 12 * values.dt.year() + values.dt.month() - 1
        if values.dtype.is_numeric():
            if (
                values.is_between(*_YEAR_MONTHS) & (values % 100).is_in([*map(float, range(1, 13))])
            ).all():
                return Calendar.DATED, 12 * (values // 100) + values % 100 - 1
            not_month_counts = values.filter((values % 1 != 0) | (values.abs() > _LARGEST_COUNT))
            if not_month_counts.is_empty():
                if len(values) > 1 and (values.diff().drop_nulls() >= 28).all():
                    raise self.error(option, "seems to count days. It must count months.")
                return Calendar.COUNTED, values
            values = not_month_counts
        raise self.error(
            option,
            f"must hold dates or whole numbers of months, and not {listed(as_text(values[:3]))}. "
            "If these are dates, upload the file again with this column's kind set to date.",
        )
