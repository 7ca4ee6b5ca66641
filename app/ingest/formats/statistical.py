"""The data files of SAS, Stata and SPSS."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from riskplane.app.ingest.batches import (
    BATCH_CELLS,
    Reading,
    TableStream,
    declared_missing,
    numbered,
    numbers_text,
    typed_text,
)
from riskplane.models.errors import InputError

# Each call to pyreadstat scans the rows before its own, so there should be few.
_CELLS_A_CALL = 4_000_000
_TRANSPORT_RECORD_BYTES = 80
_CALENDAR_DAYS = (-354_285, 2_932_896)  # the years 1000 to 9999, from 1970
# Stata's usual float has single precision: widened, its 5.1 would read 5.099999904632568.
_TYPES = {"string": pl.String, "float": pl.Float32}

Calendar = Callable[[pl.Expr], pl.Expr]
"""Converts a stored number to days since 1970."""


def _counted_from(epoch: date, a_day: int) -> Calendar:
    return lambda count: (count / a_day).floor() + (epoch - date(1970, 1, 1)).days


def _periods_from_1960(months: int) -> Calendar:
    def days(count: pl.Expr) -> pl.Expr:
        month = count.floor().clip(-20_000, 100_000).cast(pl.Int32) * months
        return pl.date(1960 + month // 12, month % 12 + 1, 1).cast(pl.Int32)

    return days


def _weeks_from_1960(count: pl.Expr) -> pl.Expr:
    """Stata's year has 52 weeks, the first of which starts on 1 January."""
    week = count.floor().clip(-80_000, 450_000).cast(pl.Int32)
    return pl.date(1960 + week // 52, 1, 1).cast(pl.Int32) + week % 52 * 7


_1960 = date(1960, 1, 1)
_DAYS_FROM_1960, _SECONDS_FROM_1960 = _counted_from(_1960, 1), _counted_from(_1960, 86_400)
# A date is a number with a display format. pyreadstat's own list lacks monthly ones, such as
# MONYY and %tm, and a date left as a number would be scored.
_SAS_DATES = {
    r"DATETIME|EURDFDT|DATEAMPM|MDYAMPM|DT[A-Z]|NLDATM|(IS|[EB])8601D[NTXZ]": _SECONDS_FROM_1960,
    r"DATE|DDMMYY|MMDDYY|MMYY|YYMM|YYMON|MONYY|YYQ|WEEKDAT|WORDDAT|JULIAN|NLDATE|YYWEEK|PDJUL"
    r"|EURDF(DD|DE|MY|DN|DWN|MN|WDX|WKX)|(IS|[EB])8601DA|HE?B?DATE|MINGUO|NENGO": _DAYS_FROM_1960,
    # These show one part of a date. They must match whole, since MONTHS may be a user's own format.
    r"(YEAR|QTRR?|MONTH|MONNAME|WEEK[UVW]|WEEKDAY|DOWNAME|DAY|JULDAY)[\d.]*$": _DAYS_FROM_1960,
}
_STATA_DATES = {
    r"%-?t?d": _DAYS_FROM_1960,
    r"%-?t[cC](?![Hh])": _counted_from(_1960, 86_400_000),
    r"%-?t?w": _weeks_from_1960,
    r"%-?t?m": _periods_from_1960(1),
    r"%-?t?q": _periods_from_1960(3),
    r"%-?t?h": _periods_from_1960(6),
    r"%-?t?y": lambda year: _periods_from_1960(12)(year - 1960),
}
_SPSS_DATES = {r"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR": _counted_from(date(1582, 10, 14), 86_400)}
# Each format's name, its reader and its date formats.
_FORMATS: dict[str, tuple[str, Callable[..., tuple[Any, Any]], dict[str, Calendar]]] = {
    "sas7bdat": ("SAS", pyreadstat.read_sas7bdat, _SAS_DATES),
    "xpt": ("SAS transport", pyreadstat.read_xport, _SAS_DATES),
    "dta": ("Stata", pyreadstat.read_dta, _STATA_DATES),
    "sav": ("SPSS", partial(pyreadstat.read_sav, user_missing=True), _SPSS_DATES),
}


def read_statistical(path: Path, form: str, reading: Reading) -> TableStream:
    (package, read_file, dates), limits = _FORMATS[form], reading.limits
    unreadable = InputError(
        f"The {package} file cannot be read: it is damaged, cut short or encrypted, or its "
        "text needs the `encoding` option (such as cp1252)."
    )

    def read(**part: int) -> tuple[dict[str, list[Any]], Any]:
        try:
            return read_file(
                path,
                encoding=reading.options.encoding,
                output_format="dict",
                disable_datetime_conversion=True,
                **part,
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
            raise unreadable from error

    _, about = read(metadataonly=True)
    names = about.column_names
    # A transport file states no number of rows, so only its length can show that it is whole.
    if not names or (form == "xpt" and path.stat().st_size % _TRANSPORT_RECORD_BYTES):
        raise unreadable
    limits.check_shape(about.number_rows or 0, len(names))

    def cells_of(at: int, name: str, stored: list[Any]) -> list[pl.Series]:
        """Return the column as text and, if it has any, its user-missing values apart from it."""
        dtype = _TYPES.get(about.readstat_variable_types[name], pl.Float64)
        display = about.original_variable_types.get(name) or ""
        calendar = next((dates[one] for one in dates if re.match(one, display)), None)
        values = pl.Series("value", stored, dtype)
        text = _text(values, calendar).alias(str(at))
        if not (missing := about.missing_ranges.get(name)):
            return [text]
        within = (values.is_between(pl.lit(one["lo"]), pl.lit(one["hi"])) for one in missing)
        is_missing = pl.any_horizontal(within)
        codes = pl.when(is_missing).then(text).alias(declared_missing(text.name))
        return pl.select(pl.when(~is_missing).then(text), codes).get_columns()

    def batches() -> Iterator[pl.DataFrame]:
        rows = size = 0
        step = _CELLS_A_CALL // len(names) + 1
        while rows % step == 0:
            columns, _ = read(row_offset=rows, row_limit=step)
            cells = pl.DataFrame(
                one for at, name in enumerate(names) for one in cells_of(at, name, columns[name])
            )
            if cells.is_empty():
                break
            limits.check_bytes(size := size + int(cells.estimated_size()), "Unpacked, the file")
            yield from numbered(cells, rows + 1).iter_slices(BATCH_CELLS // len(names) + 1)
            rows += cells.height
        if rows < (about.number_rows or 0):
            raise unreadable

    labels = {
        str(at): {typed_text(code): label for code, label in named.items()}
        for at, name in enumerate(names)
        if (named := about.variable_value_labels.get(name))
    }
    return TableStream(names, batches(), labels=labels)


def _text(column: pl.Series, calendar: Calendar | None) -> pl.Series:
    if column.dtype == pl.String:
        return column
    number = pl.col("value")
    text = numbers_text(number)
    if calendar:
        days = calendar(number.cast(pl.Float64).fill_nan(None))
        day = pl.when(days.is_between(*_CALENDAR_DAYS)).then(days)
        text = pl.coalesce(day.cast(pl.Int32).cast(pl.Date).cast(pl.String), text)
    return column.to_frame().select(text).to_series()
