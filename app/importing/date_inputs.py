"""Read a column that must hold dates, such as a policy's input or a day of booking."""

from dataclasses import dataclass

import polars as pl

from riskplane.app.importing.dates import FIRST_SHORT_YEAR, NO_DATE, DateCells, from_serial_numbers
from riskplane.app.importing.grid import FOUND
from riskplane.app.importing.notices import Notices, quoted
from riskplane.app.importing.options import ReadOptions
from riskplane.app.importing.raw import RawTable
from riskplane.models.errors import InputError


@dataclass(frozen=True)
class DateField:
    name: str
    cells: pl.Series
    dates: pl.Series
    """Every distinct cell of the column, and what it means."""

    def read(self, cells: pl.Series) -> tuple[pl.Series, dict[int, str]]:
        """The values, and why any cell could not be read."""
        dates = cells.replace_strict(self.cells, self.dates, default=None, return_dtype=pl.Date)
        filled = ~cells.str.strip_chars().str.to_lowercase().is_in(NO_DATE).fill_null(True)
        strays = (dates.is_null() & filled).arg_true()
        return dates.cast(pl.Date), {at: self._cause(cells[at].strip()) for at in strays}

    def _cause(self, cell: str) -> str:
        hint = " If it counts days, set `date_epoch`." if cell.isdigit() else ""
        return f"{quoted(self.name)} is {quoted(cell)}: it is not a date.{hint}"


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
        return DateField(name, cells, serial)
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
    return DateField(name, cells, typed.read(order or "dmy").values)
