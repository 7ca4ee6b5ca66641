"""CSV and its relatives.

Polars parses a block of regular lines quickly. A block with anything irregular in it goes line by
line through `csv`, which can say which line is at fault.
"""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.common.threads import worked_ahead
from riskplane.app.ingest.delimiter import (
    choose_delimiter,
    quoted_cells,
    split_line,
    table_width,
)
from riskplane.app.ingest.grid import (
    Grid,
    Row,
    batched,
    cell_columns,
    lines_of,
    numbered,
    text_blocks,
    text_lines,
)
from riskplane.app.ingest.header import HEAD_ROWS, find_layout
from riskplane.app.ingest.margins import without_margins
from riskplane.app.ingest.notices import Notices
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError

_HEAD_CHARACTERS = 2**22
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=([^\w"])"?\s*', re.IGNORECASE)
_NO_DELIMITER = "\x1f"


def read_delimited(
    path: Path, options: ReadOptions, limits: Limits, expected: Collection[str], notices: Notices
) -> Grid:
    lines = _first_lines(path, options.encoding, HEAD_ROWS + (options.header_row or 0))
    delimiter = options.delimiter or _find_delimiter(lines, options.header_row, expected)
    if delimiter != " ":
        widest = table_width(re.sub(r'"[^"]*"', "", line).count(delimiter) + 1 for line in lines)
        limits.check_shape(0, widest - 1)  # The last may be a trailing separator.

    def head_rows(width: int | None) -> list[Row]:
        reader = _Reader(text_blocks(path, options.encoding), delimiter, Notices())
        return list(reader.rows(width, until=len(lines)))

    head = head_rows(None)
    if delimiter == " " and head:
        head = head_rows(max(len(row.cells) for row in head[: (options.header_row or 0) + 1]))
    layout = find_layout(head, options.header_row, expected, notices)
    reader = _Reader(text_blocks(path, options.encoding), delimiter, notices)
    batches = reader.batches(layout.first_row, len(layout.header))
    data = without_margins(batches, layout.header, notices, strict=bool(expected))
    return Grid(layout.header, data, delimiter)


def _first_lines(path: Path, encoding: str | None, count: int) -> list[str]:
    lines, size = [], 0
    for line in islice(text_lines(path, encoding), min(count, _HEAD_CHARACTERS)):
        lines.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS:
            break
    return lines


def _find_delimiter(lines: list[str], header_row: int | None, expected: Collection[str]) -> str:
    if lines and (stated := _EXCEL_DELIMITER_LINE.fullmatch(lines[0])):
        return stated[1]
    if lines and lines[0].strip(' "') in expected:
        return _NO_DELIMITER
    return choose_delimiter(lines[(header_row or 1) - 1 :]) or _NO_DELIMITER


class _Reader:
    def __init__(self, blocks: Iterator[str], delimiter: str, notices: Notices) -> None:
        self._blocks = blocks
        self._delimiter = delimiter
        self._notices = notices
        self._waiting: deque[str] = deque()
        self._lines_read = 0

    def batches(self, first_row: int, width: int) -> Iterator[pl.DataFrame]:
        deque(islice(self._lines(), first_row - 1), maxlen=0)
        for block, cells in self._parsed_blocks(width):
            if cells is None:
                self._waiting.extend(lines_of(block))
                rows = self.rows(width, until=self._lines_read + len(self._waiting))
                yield from batched(rows, width, self._delimiter)
            else:
                yield numbered(cells, self._lines_read + 1)
                self._lines_read += cells.height

    def rows(self, width: int | None, until: int) -> Iterator[Row]:
        """The records that are not blank and start on or before line `until`."""
        lines = self._lines()
        while self._lines_read < until:
            line = next(lines)
            number = self._lines_read
            if not line.strip():
                self._notices.blank_rows().add(number)
                continue
            try:
                if line.count('"') % 2:
                    cells = quoted_cells(_continued(line, lines), self._delimiter, strict=True)
                else:
                    cells = split_line(line, self._delimiter, width)
            except csv.Error as error:
                raise InputError(
                    f"Line {number} has a quotation mark that is not closed, or a quoted cell of "
                    f"more than {csv.field_size_limit():,} characters."
                ) from error
            if self._lines_read > number:
                self._refuse_swallowed_rows(number, cells, width or len(cells))
                self._notices.rows("A quoted cell runs over several lines").add(number)
            yield Row(number, cells)

    def _refuse_swallowed_rows(self, first: int, cells: list[str], width: int) -> None:
        """Two stray quotation marks make one well-formed cell of all the rows between them."""
        joined = self._delimiter.join(
            c if "\n" in c else c.replace(self._delimiter, "") for c in cells
        )
        lines = [line.split(self._delimiter) for line in joined.split("\n")]
        # Rows also start alike, with an id or without, as the lines of an address seldom do.
        starts = [bool(re.search(r"\d", line[0])) for line in lines if len(line) >= width > 1]
        if max(starts.count(True), starts.count(False)) >= max(2, len(lines) / 2):
            raise InputError(
                f"Lines {first} to {self._lines_read} look like rows of their own, but a quotation "
                f"mark in line {first} joins them into one. Remove the stray marks. If one cell "
                "does hold these lines, save the table as a workbook."
            )

    def _parsed_blocks(self, width: int) -> Iterator[tuple[str, pl.DataFrame | None]]:
        """Each block that is left, with its cells if it is regular."""
        parse = partial(_parse_regular, delimiter=self._delimiter, width=width)
        parsed = worked_ahead(parse, self._blocks)
        # A quoted cell may run on into the next block, whose own parse is then of no use.
        self._blocks = (block for block, _ in parsed)
        while True:
            if rest := self._rest():
                yield rest, parse(rest)
            elif following := next(parsed, None):
                yield following
            else:
                return

    def _rest(self) -> str:
        """What is left of a block that was begun line by line."""
        block = "\n".join([*self._waiting, ""])
        self._waiting.clear()
        return block

    def _lines(self) -> Iterator[str]:
        while True:
            if not self._waiting:
                self._waiting.extend(lines_of(next(self._blocks, "")))
            if not self._waiting:
                return
            self._lines_read += 1
            yield self._waiting.popleft()


def _continued(line: str, later: Iterator[str]) -> Iterator[str]:
    yield line + "\n"
    for following in later:
        yield following + "\n"


def _parse_regular(block: str, delimiter: str, width: int) -> pl.DataFrame | None:
    """The block's cells, if each line is one well-quoted record of `width` cells."""
    if not delimiter.isascii():
        return None
    if delimiter == " " and (block[0] == " " or any(gap in block for gap in ("  ", "\n ", " \n"))):
        return None
    if '"' in block:
        sign = rf"\x{ord(delimiter):02x}"
        regular = rf'\A(?:(?:(?:"[^"\n]*")+|[^"\n{sign}]*)[{sign}\n])*\z'
        if not pl.Series([block]).str.contains(regular).item():
            return None
    # Polars pads a short line without a word. An extra last cell shows which lines were whole.
    plain = block.encode()
    marked = plain.replace(b"\n", f"{delimiter}$\n".encode())
    lines = (len(marked) - len(plain)) // 2
    if lines * width > len(plain):
        return None  # Too short to be whole, and the padding could fill memory.
    try:
        cells = pl.read_csv(
            marked,
            has_header=False,
            separator=delimiter,
            schema=dict.fromkeys(cell_columns(width + 1), pl.String),
            truncate_ragged_lines=False,
        )
    except pl.exceptions.PolarsError:
        return None
    return None if cells.drop_in_place(str(width)).has_nulls() else cells
