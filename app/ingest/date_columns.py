"""A training table's column as dates, if that is what it holds."""

import re
from datetime import timedelta

import polars as pl

from riskplane.app.ingest.column_cells import Ambiguous, ColumnCells, TypedColumn, are_few
from riskplane.app.ingest.dates import (
    EPOCHS,
    FIRST_SHORT_YEAR,
    DateCells,
    are_serial_numbers,
    from_serial_numbers,
)
from riskplane.app.ingest.notices import quoted
from riskplane.app.ingest.numbers import NumberCells
from riskplane.app.ingest.options import DateEpoch
from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import Spelling

_DATE_NAME = re.compile(r"(?i)date|month|period|vintage|cohort|(^|_)dt?($|_)")


def as_dates(column: ColumnCells) -> TypedColumn | None:
    named = bool(column.stated or _DATE_NAME.search(column.name))
    cells = DateCells(column.cells, named_as_date=named)
    order = column.options.date_order or cells.order or column.habits.date_order
    dates = cells.read(order or "dmy", of_many=True)
    good, strays = dates.values.count() + len(dates.unsure), len(dates.strays)
    if not good:
        return as_serial_dates(column) if column.stated else None
    if not column.stated:
        if strays and column.cells.cast(pl.Int64, strict=False).count() > good:
            return None  # Numbers, some of which happen to look like 20190301.
        if not are_few(strays, good):
            if good > strays:
                column.warn(
                    f"is not read as dates, because of {column.examples(dates.strays)}. "
                    "Mend them, or set `date_order` or `kinds`."
                )
            return None
    if example := cells.doubtful_example:
        if order is None:
            raise Ambiguous(
                f"Column {quoted(column.name)} has dates such as {quoted(example)}, which could "
                "have the day or the month first. Set `date_order` to dmy or mdy."
            )
        if not (column.options.date_order or cells.order):
            column.warn(f"is read in the order {order}, like the file's other dates.")
    if example := cells.short_year_example:
        column.warn(
            f"has two-digit years, such as {quoted(example)}. They are read as "
            f"{FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}."
        )
    if len(dates.unsure):
        column.warn(
            f"has dates whose year is in doubt: {column.examples(dates.unsure)}. Write a year with "
            "four digits, and leave the cell empty where there is no date."
        )
    column.report_strays(pl.concat([dates.strays, dates.unsure]).sort(), "date")
    return TypedColumn("date", dates.values, doubts=column.doubts, date_order=cells.order)


def as_serial_dates(column: ColumnCells) -> TypedColumn | None:
    numbers = NumberCells(column.cells).read(Spelling(decimal=column.options.decimal or "."))
    epoch = column.options.date_epoch or _only_epoch(column, numbers.values)
    if epoch is None or (dates := from_serial_numbers(numbers.values, epoch)) is None:
        return None
    first = dates.is_not_null().arg_true().head(1)
    column.warn(
        f"is read as serial dates, with `date_epoch` {epoch}: days since {EPOCHS[epoch]}, so "
        f"that {column.examples(first)} is {dates[first[0]]}."
    )
    column.report_strays(numbers.strays, "date")
    return TypedColumn("date", dates, doubts=column.doubts)


def _only_epoch(column: ColumnCells, days: pl.Series) -> DateEpoch | None:
    """A spreadsheet's, if SAS's would put a date past 2040. Otherwise the caller must say."""
    as_sas = from_serial_numbers(days, "sas")
    if as_sas is None or (as_sas.dt.year() >= FIRST_SHORT_YEAR + 100).any():
        return "spreadsheet" if are_serial_numbers(days) else None
    first = days.is_not_null().arg_true().head(1)
    day = timedelta(days[first[0]])
    raise InputError(
        f"Column {quoted(column.name)} counts days, and {column.examples(first)} is "
        f"{EPOCHS['sas'] + day} in SAS or Stata but {EPOCHS['spreadsheet'] + day} in a "
        "spreadsheet. Set `date_epoch` to sas or spreadsheet."
    )
