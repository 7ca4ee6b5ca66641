"""Read a table that was never a file, with the same doubts as a file's."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from riskplane.app.ingest.column_cells import Ambiguous, Habits, TypedColumn
from riskplane.app.ingest.columns import read_column
from riskplane.app.ingest.notices import quoted
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.table import Imported, profiled
from riskplane.models.arrays import Booleans
from riskplane.models.parsing.spelling import Spelling
from riskplane.models.parsing.table import Doubts, Kind, Table, unnamed

_NO_HABITS = Habits(delimiter="\t", known=True)  # a tab hints at neither decimal mark


def read_cells(
    cells: pl.DataFrame,
    kinds: Mapping[str, Kind],
    spellings: Mapping[str, Spelling],
    warnings: list[str],
) -> Imported:
    """All are text. The numbers of a column in `kinds` are plain, whatever its `spellings`."""
    rows, columns = pl.int_range(1, cells.height + 1, eager=True), {}
    warnings = list(warnings)

    def read(name: str, own: pl.Series, kind: Kind | None) -> TypedColumn:
        options = ReadOptions(kinds={name: kind}, decimal=".") if kind else ReadOptions()
        return read_column(name, unnamed(own), rows, options, _NO_HABITS)

    for name, own in zip(cells.columns, cells, strict=True):
        try:
            column = read(name, own, kinds.get(name) if own.count() else None)
        except Ambiguous:
            warnings.append(
                f"Column {quoted(name)} can be read in two ways, so it is kept as text."
            )
            column = read(name, own, "text")
        columns[name] = replace(column, spelling=spellings.get(name, column.spelling))
    return Imported(*profiled(columns, warnings), None, ReadOptions())


def only_rows(table: Table, warnings: list[str], kept: Booleans) -> Imported:
    """Return some rows of such a table, with a profile that says nothing of the others."""
    columns, mask = {}, pl.Series(kept)
    for name, cells in zip(table.frame.columns, table.frame, strict=True):
        values = unnamed(cells).filter(mask)
        spelling = table.spellings.get(name, Spelling()) if values.count() else Spelling()
        # The doubts quote cells, and only the count of them is no one's own.
        doubts = Doubts(unread_cells=table.doubts[name].unread_cells)
        if doubts.unread_cells:
            doubts.warnings.append(f"Column {quoted(name)} had cells that could not be read.")
        columns[name] = TypedColumn(table.kinds[name], values, spelling, doubts)
    of_columns = {text for doubts in table.doubts.values() for text in doubts.warnings}
    others = [text for text in warnings if text not in of_columns]
    return Imported(*profiled(columns, others), None, ReadOptions())
