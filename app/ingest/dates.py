"""Read a column of dates. The time of day, if there is one, is dropped."""

from datetime import date
from typing import NamedTuple

import polars as pl

from riskplane.app.ingest.notices import AmbiguousColumn, quoted
from riskplane.app.ingest.read_options import DateEpoch, DateOrder
from riskplane.models.parsing.spelling import MISSING_QUANTITY
from riskplane.models.parsing.table import are_unreal

FIRST_SHORT_YEAR = 1941
"""A year of two digits lies in the hundred years from this one."""
_YEARS_AHEAD = 30  # A loan's dates may lie as far ahead as a mortgage runs.

EPOCHS: dict[DateEpoch, date] = {"spreadsheet": date(1899, 12, 30), "sas": date(1960, 1, 1)}

_MONTH_NAMES = (
    "jan january januar janv janvier ene enero janeiro",
    "feb february februar févr fév février febrero fev fevereiro",
    "mar march mär mrz märz mars marzo março",
    "apr april avr avril abr abril",
    "may mai mayo maio",
    "jun june juni juin junio junho",
    "jul july juli juil juillet julio julho",
    "aug august août ago agosto",
    "sep sept september septembre septiembre set setembro",
    "oct october okt oktober octobre octubre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dezembro",
)
_MONTHS = {name: str(n) for n, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
MONTH_NAME = "|".join(_MONTHS)

_TIME = r"(?:[t:]|,? +)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[-+][\d:]+)?$"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_YEAR, _ANY_YEAR = r"(?<y>\d{4})", r"(?<y>\d{4}|\d\d)"
_MONTH, _NAME = r"(?<m>\d\d?)", rf"(?<m>{MONTH_NAME})\.?"
_DAY, _ORDINAL = r"(?<d>\d\d?)", r"(?<d>\d\d?)(?:st|nd|rd|th)?"
_FIRST = "(?<d>)"
_CERTAIN = (
    rf"{_YEAR}[-/.年]{_MONTH}[-/.月]{_DAY}日?",
    rf"{_ORDINAL}[-/. ]*{_NAME}[-/, ]*{_ANY_YEAR}",
    rf"{_NAME}[-/ ]{_ORDINAL}[-/, ]+{_ANY_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_FIRST}{_NAME}[-/ ]?{_ANY_YEAR}",
    rf"(?<y>(?:19|20)\d\d)(?:[-/m]|年){_MONTH}月?{_FIRST}",
    rf"{_FIRST}{_MONTH}[-/](?<y>(?:19|20)\d\d)",
    r"(?<y>(?:19|20)\d\d)(?<m>\d\d)(?<d>\d\d)",
)
_MONTH_IN_DIGITS = (
    rf"(?<y>(?:19|20)\d\d)(?<m>\d\d){_FIRST}",
    rf"{_FIRST}(?<m>\d\d?)(?<y>(?:19|20)\d\d)",
)
_BY_ORDER: dict[DateOrder, str] = {
    "dmy": rf"{_DAY}[-/.]{_MONTH}[-/.]{_ANY_YEAR}",
    "mdy": rf"{_MONTH}[-/.]{_DAY}[-/.]{_ANY_YEAR}",
    "ymd": rf"(?<y>\d\d)[-/.]{_MONTH}[-/.]{_DAY}",
}
NO_DATE = MISSING_QUANTITY | {"0000-00-00", "00000000", "00/00/0000", "00.00.0000"}


class Dates(NamedTuple):
    values: pl.Series
    strays: pl.Series
    """Positions of the cells that are neither a date nor missing."""
    unclear_year: pl.Series
    """Positions of the dates whose year is unreal, or could be in either of two centuries."""


class DateCells:
    """A column of text, parsed as dates in each order of day, month and year."""

    def __init__(self, cells: pl.Series, *, named_as_date: bool) -> None:
        """201903 or 032019 is a month only in a column that is `named_as_date`."""
        distinct = cells.drop_nulls().unique(maintain_order=True)
        text = distinct.str.strip_chars().str.to_lowercase()
        text = text.str.replace(_TIME, "").str.replace(_WEEKDAY, "")
        self._days = text.filter(~text.is_in(NO_DATE)).unique(maintain_order=True)
        # Each day is parsed once, and a cell holds its day's position, or null if it is missing.
        self._day_at = _positions(text, self._days).gather(_positions(cells, distinct))
        # 42009 is April 2009 without its zero only beside months of six digits; else a serial date.
        has_months = named_as_date and bool(self._days.str.contains(r"^\d{6}$").any())
        forms = _CERTAIN + _MONTH_IN_DIGITS * has_months
        certain = pl.select(pl.coalesce(_parse(self._days, form) for form in forms)).to_series()
        self._readings = {
            order: certain.fill_null(_parse(self._days, form)) for order, form in _BY_ORDER.items()
        }

    @property
    def order(self) -> DateOrder | None:
        """The order that the column itself shows, by a day past 12 or by German points."""
        day_first, month_first = (self._readings[order].count() for order in ("dmy", "mdy"))
        if self._readings["ymd"].count() > max(day_first, month_first):
            return "ymd"
        if day_first != month_first:
            # One mistyped 13/1 must not turn a year of 1/1 to 12/1 into twelve days of January.
            ambiguous = (self._readings["dmy"] != self._readings["mdy"]).sum()
            if abs(day_first - month_first) * 10 < ambiguous:
                return None
            return "dmy" if day_first > month_first else "mdy"
        example = self.ambiguous_example
        return "dmy" if example and "." in example else None

    @property
    def ambiguous_example(self) -> str | None:
        """A cell that is one date with the day first and another with the month first."""
        return next(iter(self._days.filter(self._readings["dmy"] != self._readings["mdy"])), None)

    @property
    def short_year_warning(self) -> str | None:
        short = self._has_short_year & self._readings[self.order or "dmy"].is_not_null()
        example = next(iter(self._days.filter(short)), None)
        return example and (
            f"has two-digit years, such as {quoted(example)}. They are read as "
            f"{FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}."
        )

    def require_order(self, name: str, order: DateOrder | None) -> None:
        if order is None and (example := self.ambiguous_example):
            raise AmbiguousColumn(
                f"Column {quoted(name)} has dates such as {quoted(example)}, which could have the "
                "day or the month first. Set `date_order` to dmy or mdy.",
                code="ambiguous",
                field="date_order",
            )

    def read(self, order: DateOrder, *, is_upload: bool = False) -> Dates:
        """Only an upload is taken to be long enough to show that no date is of the last century."""
        reading = self._readings[order]
        unclear = self._in_either_century(reading, is_upload) | are_unreal(reading)
        values = reading.clone().scatter(unclear.arg_true(), None)
        strays, unclear = (one.gather(self._day_at) for one in (reading.is_null(), unclear))
        return Dates(values.gather(self._day_at), strays.arg_true(), unclear.arg_true())

    @property
    def _has_short_year(self) -> pl.Series:
        return ~self._days.str.contains(r"\d{4}")

    def _in_either_century(self, reading: pl.Series, is_upload: bool) -> pl.Series:
        """39 may be a birth in 1939, and 45 the end of a lease in 2045. But 85 is 1985."""
        year, this_year = reading.dt.year(), date.today().year
        may_be_ahead = year + 100 <= this_year + _YEARS_AHEAD
        looks_back = (self._has_short_year & ~may_be_ahead & (year < 2000)).any()
        unclear_year = (year > this_year) & (looks_back or not is_upload) | (
            may_be_ahead & (not looks_back)
        )
        return self._has_short_year & unclear_year


def _positions(texts: pl.Series, among: pl.Series) -> pl.Series:
    """Return each text's position `among` some distinct ones, or null."""
    positions = pl.int_range(len(among), dtype=pl.UInt32, eager=True)
    return texts.replace_strict(among, positions, default=None).cast(pl.UInt32)


def are_serial_numbers(numbers: pl.Series) -> bool:
    """Say whether all could count days: 1927 to 2064 in a spreadsheet, or from 1987 in SAS."""
    return bool(numbers.count() and numbers.is_between(10_000, 60_000).all())


def are_timestamps(numbers: pl.Series) -> bool:
    """Say whether all could be seconds or milliseconds since Unix's 1970 or SAS's 1960."""
    in_range = (numbers.is_between(6e8 * unit, 3e9 * unit).all() for unit in (1, 1_000))
    return bool(numbers.count()) and any(in_range)


def from_serial_numbers(numbers: pl.Series, epoch: DateEpoch) -> pl.Series | None:
    """Return the dates, or None unless all lie in the years 1900 to 9999."""
    first, last = ((day - EPOCHS[epoch]).days for day in (date(1900, 3, 1), date.max))
    if not numbers.count() or not numbers.is_between(first, last).all():
        return None
    days_to_1970 = (date(1970, 1, 1) - EPOCHS[epoch]).days
    return (numbers.floor() - days_to_1970).cast(pl.Int32).cast(pl.Date)


def _parse(text: pl.Series, form: str) -> pl.Series:
    year, month, day = pl.col("y"), pl.col("m"), pl.col("d")
    number = year.cast(pl.Int32, strict=False)
    widened = (number - FIRST_SHORT_YEAR) % 100 + FIRST_SHORT_YEAR
    full_year = pl.when(year.str.len_chars() == 2).then(widened).otherwise(number)
    iso = pl.format("{}-{}-{}", full_year, month.replace(_MONTHS), day.replace("", "1"))
    parts = text.str.extract_groups(f"^{form}$").struct.unnest()
    day_read = pl.when(full_year >= 1000).then(iso.str.to_date("%Y-%m-%d", strict=False))
    return parts.select(day_read).to_series()
