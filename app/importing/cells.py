"""Read a table that was never a file, with the same doubts as a file's."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from riskplane.app.importing.column_cells import Ambiguous, Habits, TypedColumn
from riskplane.app.importing.columns import read_column
from riskplane.app.importing.notices import quoted
from riskplane.app.importing.options import ReadOptions
from riskplane.app.importing.table import Imported, profiled
from riskplane.models.features.spelling import Spelling
from riskplane.models.features.table import Kind, unnamed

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
