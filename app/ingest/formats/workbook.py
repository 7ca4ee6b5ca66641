"""Workbooks: xlsx, xls and ods.

Each is checked before calamine opens it, for two reasons. Calamine fills in the rectangle round a
sheet's cells, so one far-off cell costs gigabytes. And it gives an error cell, such as #DIV/0!, as
a blank or a zero, which would be scored as one.
"""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO
from xml.parsers import expat

import xlrd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from riskplane.app.common.limits import FileTooLarge, Limits
from riskplane.app.ingest.batches import Reading, Row, TableStream, batched, typed_text
from riskplane.app.ingest.header import HEAD_ROWS, find_header
from riskplane.app.ingest.notices import Notices, names_listed, quoted
from riskplane.app.ingest.totals_and_notes import only_data_rows
from riskplane.models.errors import InputError

# What the zip, XML and workbook libraries raise for a damaged or encrypted file.
_READ_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, expat.ExpatError),
    *(xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, CalamineError),
    *(AssertionError, LookupError, ValueError, ArithmeticError),
)

# Fewer bytes than any cell takes in a sheet's XML, so a full sheet is never refused for its span.
_BYTES_A_CELL = 8
_BLANKS_FREE = 2_000_000
_BLANKS_A_FILLED_CELL = 50

_XLSX_CELL = re.compile(rb""" r=["']([A-Z]{1,9})([0-9]{1,12})["'][^<>]*(?<!/)>""")
_XLSX_ERROR = re.compile(rb""" t=["']e["'](?=[^<>]*>)""")
# A program that writes formulas may leave them for Excel to calculate.
_XLSX_NO_RESULT = re.compile(
    rb'(<c r="\w+")(?: s="\d+"| t="n")*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_ODS_ERROR = re.compile(rb"<table:table-cell\b[^<>]*>(?=\s*<text:p>(?:#[^#\d<]|[A-Za-z]+:\d{3}<))")
_ODS_VALUE = re.compile(rb'\soffice:[a-z-]*value(?:-type)?="[^"]*"')

ErrorCells = dict[tuple[str, int], dict[int, str]]
"""Each error's text, by sheet and row and then by column. Rows and columns count from 0."""


def read_workbook(path: Path, form: str, scratch: Path, reading: Reading) -> TableStream:
    options, limits, error_cells = reading.options, reading.limits, ErrorCells()
    try:
        if form == "xls":
            error_cells = _xls_error_cells(path, limits)
        else:
            path = _with_errors_as_text(path, form, scratch, limits)
        # Given a path, calamine would go by its extension.
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheet = _choose_sheet(book, options.sheet, reading.notices)
    except InputError:
        raise
    except _READ_ERRORS as error:
        raise InputError(
            "The workbook cannot be opened: it is damaged, has a password or is not a spreadsheet."
        ) from error
    rows = _rows(sheet, error_cells, limits)
    head = list(islice(rows, min(HEAD_ROWS + (options.header_row or 0), 2**21)))
    header, first_row = find_header(head, reading)
    body = (row for row in chain(head, rows) if row.number >= first_row)
    return TableStream(header, only_data_rows(batched(body, len(header)), header, reading))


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
                f"The workbook has no `sheet` {quoted(wanted)}. It has {names_listed(names)}.",
                field="sheet",
            )
        chosen = book.get_sheet_by_name(name)
    if others := [name for name in names if name != chosen.name]:
        notices.add(
            f"Read sheet {quoted(chosen.name)} and skipped {names_listed(others)}. "
            "The `sheet` option chooses another."
        )
    return chosen


def _first_table(book: CalamineWorkbook, names: list[str]) -> CalamineSheet:
    """Return the first sheet with rows and columns, so not a cover page, or else with any cell."""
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


@dataclass
class _SheetExtent:
    rows: int = 0
    columns: int = 0
    filled: int = 0

    def check(self, limits: Limits) -> None:
        sheet = f"a sheet that spans {self.rows:,} rows and {self.columns:,} columns"
        if self.rows * self.columns > _BLANKS_FREE + _BLANKS_A_FILLED_CELL * self.filled:
            raise FileTooLarge(
                f"The workbook has {sheet}, nearly all blank. Delete the stray cells in its last "
                "row or column, or copy the table to a new workbook."
            )
        limits.check_bytes(self.rows * self.columns * _BYTES_A_CELL, f"Unpacked, {sheet}")


def _with_errors_as_text(path: Path, form: str, scratch: Path, limits: Limits) -> Path:
    """Copy an xlsx or ods with its error cells as text, and check the size of each sheet.

    Reading every part to its end also proves the sizes that the zip declares.
    """
    copy = scratch / "workbook"
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as target:
        for name in dict.fromkeys(archive.namelist()):
            with archive.open(name) as part, target.open(name, "w") as written:
                blocks = _whole_rows(part)
                if form == "xlsx":
                    blocks = _xlsx_part(blocks, limits)
                elif name == "content.xml":
                    blocks = _ods_content(blocks, limits)
                written.writelines(blocks)
    return copy


def _xls_error_cells(path: Path, limits: Limits) -> ErrorCells:
    """The old binary format cannot be mended in place, so xlrd finds its errors and its span."""
    errors: ErrorCells = {}
    book = xlrd.open_workbook(
        path, io.StringIO(), on_demand=True, ragged_rows=True, ignore_workbook_corruption=True
    )
    with book:
        for sheet in map(book.sheet_by_index, range(book.nsheets)):
            span = _SheetExtent(sheet.nrows, sheet.ncols)
            for row in range(sheet.nrows):
                types = sheet.row_types(row)
                span.filled += len(types) - types.count(xlrd.XL_CELL_EMPTY)
                if xlrd.XL_CELL_ERROR in types:
                    errors[sheet.name, row] = {
                        column: xlrd.error_text_from_code.get(cell.value, "#ERROR!")
                        for column, cell in enumerate(sheet.row(row))
                        if cell.ctype == xlrd.XL_CELL_ERROR
                    }
            span.check(limits)
            book.unload_sheet(sheet.name)
    return errors


def _whole_rows(part: IO[bytes]) -> Iterator[bytes]:
    """Yield blocks that end where a row does, so that no cell is split."""
    waiting: list[bytes] = []
    while block := part.read(2**20):
        rows, end, rest = block.rpartition(b"row>")
        if end:
            yield b"".join([*waiting, rows, end])
            waiting = []
        waiting.append(rest)
    yield b"".join(waiting)


def _xlsx_part(blocks: Iterator[bytes], limits: Limits) -> Iterator[bytes]:
    span = _SheetExtent()
    for block in blocks:
        if cells := _XLSX_CELL.findall(block):
            letters, numbers = map(set, zip(*cells, strict=True))
            span.columns = max(span.columns, *map(_column_number, letters))
            span.rows = max(span.rows, *map(int, numbers))
            span.filled += len(cells)
        mended = _XLSX_ERROR.sub(b' t="str"', block)
        yield _XLSX_NO_RESULT.sub(rb'\1 t="str"><v>#UNCALCULATED!</v></c>', mended)
    span.check(limits)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _ods_content(blocks: Iterator[bytes], limits: Limits) -> Iterator[bytes]:
    """An ods cell has no address: its place is the count of the cells and rows before it."""
    spans = [_SheetExtent()]
    row = column = 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        if tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any(name.startswith("office:") or name == "table:formula" for name in attributes):
                span = spans[-1]
                span.rows, span.columns = row, max(span.columns, column)
                span.filled += 1
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag == "table:table":
            spans.append(_SheetExtent())
            row = 0

    def as_text(tag: re.Match[bytes]) -> bytes:
        return _ODS_VALUE.sub(b"", tag[0])[:-1] + b' office:value-type="string">'

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    for block in blocks:
        parser.Parse(block)
        yield _ODS_ERROR.sub(as_text, block)
    for span in spans:
        span.check(limits)
