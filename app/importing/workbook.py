"""Excel workbooks."""

import re
import zipfile
import zlib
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

from riskplane.app.importing.grid import Grid, Row, batched, typed_text
from riskplane.app.importing.header import HEAD_ROWS, find_layout
from riskplane.app.importing.margins import without_margins
from riskplane.app.importing.notices import Notices, names_listed, quoted
from riskplane.app.importing.options import Limits, ReadOptions
from riskplane.models.errors import InputError

_UNREADABLE = "The workbook cannot be opened: it is damaged, has a password or is not Excel's."
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,9})([0-9]{1,12})["'][^<>]*(?<!/)>""")
# Fewer bytes than any cell takes in a sheet's XML, so a full sheet is never refused for its span.
_BYTES_A_CELL = 8


def read_workbook(
    path: Path, options: ReadOptions, limits: Limits, expected: Collection[str], notices: Notices
) -> Grid:
    try:
        # Given a path, calamine would go by its extension.
        with path.open("rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), options.sheet, notices)
    except CalamineError as error:
        raise InputError(_UNREADABLE) from error
    rows = _rows(sheet, limits)
    head = list(islice(rows, min(HEAD_ROWS + (options.header_row or 0), 2**21)))
    layout = find_layout(head, options.header_row, expected, notices)
    body = (row for row in chain(head, rows) if row.number >= layout.first_row)
    batches = batched(body, len(layout.header))
    return Grid(layout.header, without_margins(batches, layout.header, notices))


def check_xlsx_size(path: Path, limits: Limits) -> None:
    """Calamine fills in the rectangle round a sheet's cells, so one far-off cell costs gigabytes.

    Reading every part to its end also proves the sizes that the zip declares.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                rows = columns = 0
                carried = b""
                with archive.open(member) as part:
                    while block := part.read(2**20):
                        if cells := _FILLED_CELL.findall(carried + block):
                            letters, numbers = map(set, zip(*cells, strict=True))
                            columns = max(columns, *map(_column_number, letters))
                            rows = max(rows, *map(int, numbers))
                        carried = block[-200:]
                span = f"Unpacked, a sheet that spans {rows:,} rows and {columns:,} columns"
                limits.check_bytes(rows * columns * _BYTES_A_CELL, span)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(_UNREADABLE) from error


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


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


def _rows(sheet: CalamineSheet, limits: Limits) -> Iterator[Row]:
    if sheet.start is None:
        return
    size = 0
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = [typed_text(value) for value in values[-sheet.width :]]
        # A workbook stores a repeated text once, so its own size understates the table's.
        size += sum(map(len, cells))
        limits.check_bytes(size, "Unpacked, the sheet")
        yield Row(number, cells)
