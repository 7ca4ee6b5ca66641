"""Decide what one column holds, and read all of it that way."""

import polars as pl

from riskplane.app.ingest.column_cells import FEW_VALUES, ColumnCells, Habits, TypedColumn
from riskplane.app.ingest.date_columns import as_dates
from riskplane.app.ingest.dates import MONTH_NAME
from riskplane.app.ingest.notices import quoted
from riskplane.app.ingest.number_columns import as_numbers
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import MISSING_QUANTITY

_SAMPLE = 1000


def read_column(
    name: str, cells: pl.Series, rows: pl.Series, options: ReadOptions, habits: Habits
) -> TypedColumn:
    column = ColumnCells(name, cells, rows, options, habits)
    if column.stated in ("category", "text"):
        return column.as_words(column.stated)
    if column.stated:
        typed = as_numbers(column) if column.stated == "number" else as_dates(column)
        if typed is None:
            raise InputError(
                f"`kinds` says that {quoted(column.name)} is a {column.stated}, "
                "but none of its cells is one."
            )
        return typed
    sample = _sample(column)
    if sample.is_empty():
        words = column.as_words(None)
        return (
            words if words.values.count() else TypedColumn("number", words.values.cast(pl.Float64))
        )
    with_digits = sample.filter(sample.str.contains(r"\d"))
    if len(with_digits) < len(sample) / 4 and with_digits.n_unique() <= FEW_VALUES:
        return column.as_words(None)
    dated = sample.str.contains(
        rf"(?i)\d[-/:年m]\d|\d\.\d+\.\d|{MONTH_NAME}|^(19|20)\d{{4,6}}$"
        r"|^[01]?\d(19|20)\d\d$"
    )
    typed = as_dates(column) if dated.sum() > len(sample) / 2 else None
    return typed or as_numbers(column) or column.as_words(None)


def _sample(column: ColumnCells) -> pl.Series:
    """Some cells that are not missing, from all along the column."""
    for step in (len(column.cells) // _SAMPLE + 1, 1):
        cells = column.cells.gather_every(step).drop_nulls().str.strip_chars()
        cells = cells.filter(~cells.str.to_lowercase().is_in(MISSING_QUANTITY))
        if len(cells) >= FEW_VALUES:
            break
    return cells
