"""Workbooks: xlsx, xls and ods."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.grid import Grid, Row, batched, typed_text
from riskplane.app.ingest.header import HEAD_ROWS, find_layout
from riskplane.app.ingest.margins import without_margins
from riskplane.app.ingest.notices import Notices, names_listed, quoted
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.workbook_survey import UNREADABLE, ErrorCells
from riskplane.models.errors import InputError


def read_workbook(
    path: Path,
    error_cells: ErrorCells,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    notices: Notices,
) -> Grid:
    try:
        # Given a path, calamine would go by its extension.
        with path.open("rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), options.sheet, notices)
    except CalamineError as error:
        raise InputError(UNREADABLE) from error
    rows = _rows(sheet, error_cells, limits)
    head = list(islice(rows, min(HEAD_ROWS + (options.header_row or 0), 2**21)))
    layout = find_layout(head, options.header_row, expected, notices)
    body = (row for row in chain(head, rows) if row.number >= layout.first_row)
    batches = batched(body, len(layout.header))
    return Grid(
        layout.header, without_margins(batches, layout.header, notices, strict=bool(expected))
    )


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, notices: Notices) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        chosen = _first_table(book, visible or names)
    else:
        choices = {str(position): name for position, name in enumerate(names, 1)}
        choices |= {name.strip().casefold(): name for name in names}
        if (name := choices.get(wanted.strip().casefold())) is None:
            raise InputError(
                f"The workbook has no `sheet` {quoted(wanted)}. It has {names_listed(names)}."
            )
        chosen = book.get_sheet_by_name(name)
    if others := [name for name in names if name != chosen.name]:
        notices.add(
            f"Read sheet {quoted(chosen.name)} and skipped {names_listed(others)}. "
            "The `sheet` option chooses another."
        )
    return chosen


def _first_table(book: CalamineWorkbook, names: list[str]) -> CalamineSheet:
    """The first sheet with rows and columns, so not a cover page; else the first with anything."""
    fallback = None
    for name in names:
        sheet = book.get_sheet_by_name(name)
        if sheet.height > 1 and sheet.width > 1:
            return sheet
        if fallback is None and sheet.height:
            fallback = sheet
    if fallback is None:
        raise InputError("The workbook is empty.")
    return fallback


def _rows(sheet: CalamineSheet, error_cells: ErrorCells, limits: Limits) -> Iterator[Row]:
    if sheet.start is None:
        return
    name, first_column, size = sheet.name, sheet.start[1], 0
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = [typed_text(value) for value in values[-sheet.width :]]
        for column, error in error_cells.get((name, number - 1), {}).items():
            cells[column - first_column] = error
        # A workbook stores a repeated text once, so its own size understates the table's.
        size += sum(map(len, cells))
        limits.check_bytes(size, "Unpacked, the sheet")
        yield Row(number, cells)
