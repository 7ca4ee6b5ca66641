"""Columns of dates: found in a training table, or required of a file."""

import re
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from riskplane.app.ingest.column_cells import Ambiguous, ColumnCells, TypedColumn, are_few
from riskplane.app.ingest.dates import (
    EPOCHS,
    FIRST_SHORT_YEAR,
    NO_DATE,
    DateCells,
    are_serial_numbers,
    are_unreal,
    from_serial_numbers,
)
from riskplane.app.ingest.grid import FOUND
from riskplane.app.ingest.notices import Notices, quoted
from riskplane.app.ingest.numbers import NumberCells
from riskplane.app.ingest.raw import RawTable
from riskplane.app.ingest.read_options import DateEpoch, ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import UNREAL_DAY, Spelling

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


@dataclass(frozen=True)
class DateField:
    name: str
    cells: pl.Series
    dates: pl.Series
    """Every distinct cell of the column, and what it means."""
    unsure: frozenset[str] = frozenset()
    """The cells that are dates, but whose year is in doubt."""

    def read(self, cells: pl.Series) -> tuple[pl.Series, dict[int, str]]:
        """The values, and why any cell could not be read."""
        dates = cells.replace_strict(self.cells, self.dates, default=None, return_dtype=pl.Date)
        filled = ~cells.str.strip_chars().str.to_lowercase().is_in(NO_DATE).fill_null(True)
        strays = (dates.is_null() & filled).arg_true()
        return dates.cast(pl.Date), {at: self._cause(cells[at]) for at in strays}

    def _cause(self, cell: str) -> str:
        if cell not in self.unsure:
            cause = (
                "it is not a date"
                + ". If it counts days, set `date_epoch`" * cell.strip().isdigit()
            )
        elif re.search(r"\d{4}", cell):
            cause = UNREAL_DAY
        else:
            cause = "its year could be in either of two centuries. Write all four digits"
        return f"{quoted(self.name)} is {quoted(cell.strip())}: {cause}."


def plan_dates(raw: RawTable, name: str, source: str, options: ReadOptions) -> DateField:
    """InputError if the whole column cannot tell the day from the month."""
    batches = raw.batches([FOUND, source])
    parts = [batch.filter(pl.col(FOUND).is_null())[source].unique() for batch in batches]
    return plan_date_cells(pl.concat(parts), name, options, raw.notices)


def plan_date_cells(
    cells: pl.Series, name: str, options: ReadOptions, notices: Notices
) -> DateField:
    cells = cells.drop_nulls().unique().sort()
    days = cells.cast(pl.Float64, strict=False)
    serial = options.date_epoch and from_serial_numbers(days, options.date_epoch)
    if serial is not None:
        unreal = are_unreal(serial).arg_true()
        return DateField(name, cells, serial.scatter(unreal, None), frozenset(cells.gather(unreal)))
    typed = DateCells(cells, named_as_date=True)
    order = options.date_order or typed.order
    if order is None and (example := typed.doubtful_example):
        raise InputError(
            f"Column {quoted(name)} has dates such as {quoted(example)}, which could have the day "
            "or the month first. Set `date_order` to dmy or mdy."
        )
    if example := typed.short_year_example:
        notices.add(
            f"Column {quoted(name)} has two-digit years, such as {quoted(example)}. They are read "
            f"as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}."
        )
    dates = typed.read(order or "dmy")
    return DateField(name, cells, dates.values, frozenset(cells.gather(dates.unsure)))
