"""Read a column that must hold dates, such as a policy's input or a day of booking."""

import re
from dataclasses import dataclass

import polars as pl

from riskplane.app.ingest.dates import (
    FIRST_SHORT_YEAR,
    NO_DATE,
    DateCells,
    are_unreal,
    from_serial_numbers,
)
from riskplane.app.ingest.grid import FOUND
from riskplane.app.ingest.notices import Notices, quoted
from riskplane.app.ingest.options import ReadOptions
from riskplane.app.ingest.raw import RawTable
from riskplane.models.errors import InputError
from riskplane.models.parsing.days import UNREAL_DAY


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
