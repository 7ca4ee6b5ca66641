"""CSV and other delimited text.

Polars parses a block of regular lines quickly. A block with anything irregular in it goes line by
line through `csv`, which can say which line is at fault.
"""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

import polars as pl

from riskplane.app.common.threads import worked_ahead
from riskplane.app.ingest.batches import Reading, Row, TableStream, batched, cell_columns, numbered
from riskplane.app.ingest.formats.plain_text import lines_of, text_blocks, text_lines
from riskplane.app.ingest.header import HEAD_ROWS, find_header, has_names, table_width
from riskplane.app.ingest.notices import BLANK_ROWS, Notices
from riskplane.app.ingest.totals_and_notes import only_data_rows
from riskplane.models.errors import InputError

# On a tie the earlier wins, because commas and spaces also occur inside cells.
_CANDIDATES = ("\t", ";", "|", ",", " ")
_QUOTED = re.compile(r'"[^"]*"')
_ANOTHER_DELIMITER = re.compile(r"[;|]|(?<![0-9]),|,(?![0-9])")
_HEAD_CHARACTERS = 2**22
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=([^\w"])"?\s*', re.IGNORECASE)
_NO_DELIMITER = "\x1f"


def read_delimited(path: Path, reading: Reading) -> TableStream:
    encoding, header_row = reading.options.encoding, reading.options.header_row or 0
    lines = _first_lines(path, encoding, HEAD_ROWS + header_row)
    delimiter = reading.options.delimiter or _find_delimiter(lines, header_row, reading.expected)
    if delimiter != " ":
        widest = table_width(_QUOTED.sub("", line).count(delimiter) + 1 for line in lines)
        reading.limits.check_shape(0, widest - 1)  # The last may be a trailing separator.

    def head_rows(width: int | None) -> list[Row]:
        reader = _Reader(text_blocks(path, encoding), delimiter, Notices())
        return list(reader.rows(width, until=len(lines)))

    head = head_rows(None)
    if delimiter == " " and head:
        head = head_rows(max(len(row.cells) for row in head[: header_row + 1]))
    header, first_row = find_header(head, reading)
    reader = _Reader(text_blocks(path, encoding), delimiter, reading.notices)
    batches = only_data_rows(reader.batches(first_row, len(header)), header, reading)
    return TableStream(header, batches, delimiter)


def _first_lines(path: Path, encoding: str | None, count: int) -> list[str]:
    lines, size = [], 0
    for line in islice(text_lines(path, encoding), min(count, _HEAD_CHARACTERS)):
        lines.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS:
            break
    return lines


def _find_delimiter(lines: list[str], header_row: int, expected: Collection[str]) -> str:
    """Return a delimiter that splits a line into the `expected` names, or else the most even."""
    if lines and (stated := _EXCEL_DELIMITER_LINE.fullmatch(lines[0])):
        return stated[1]
    if lines and lines[0].strip(' "') in expected:
        return _NO_DELIMITER
    lines = [line for line in lines[max(header_row - 1, 0) :] if line.strip()]
    short = [line for line in lines if len(line) <= csv.field_size_limit()]

    def gives_names(delimiter: str) -> bool:
        return any(has_names(_split_line(line, delimiter), expected) for line in short)

    # A title may mention the one field of a model, so it takes two names to show a header.
    naming = list(filter(gives_names, _CANDIDATES)) if len(expected) > 1 else []
    best = max(naming or _CANDIDATES, key=partial(_evenness, lines))
    return best if naming or _evenness(lines, best) > 0 else _NO_DELIMITER


def _evenness(lines: Sequence[str], delimiter: str) -> float:
    """Count the lines of the table's width. Titles are free, but later odd lines count against."""
    bare = [_QUOTED.sub("x", line) for line in lines]
    widths = [len(line.split()) if delimiter == " " else line.count(delimiter) + 1 for line in bare]
    width = table_width(width for width in widths if width > 1)
    if not width:
        return 0
    fitting = [line for line, cells in zip(bare, widths, strict=True) if cells == width]
    if delimiter == " " and _is_prose(fitting, widths):
        return 0
    start = widths.index(width)
    # A header may differ by a trailing separator, or by R's unnamed row names.
    header = start > 0 and widths[start - 1] > 1 and abs(widths[start - 1] - width) == 1
    misfits = len(widths) - start - len(fitting)
    unsplit = widths[start:].count(1)
    score = len(fitting) + header - misfits / 2
    return max(score, 0.5) if delimiter != " " and unsplit <= len(fitting) else score


def _is_prose(fitting: Sequence[str], widths: Sequence[int]) -> bool:
    """Say whether the spaces lie inside cells: between other delimiters, or in a lone column."""
    with_others = sum(bool(_ANOTHER_DELIMITER.search(line)) for line in fitting)
    return with_others > len(fitting) / 2 or (widths[0] == 1 and max(widths) == 2)


def _split_line(line: str, delimiter: str, width: int | None = None) -> list[str]:
    bare = line.strip() if delimiter == " " else line
    if '"' in line:
        cells = _quoted_cells([bare], delimiter, strict=False)
    else:
        cells = re.findall(r"[^ \t]+", line) if delimiter == " " else line.split(delimiter)
    # Two spaces are usually alignment. They hold an empty cell only if the row needs one.
    if delimiter == " " and width and len(cells) < width:
        single = next(csv.reader([line], delimiter=" "))
        return single if len(single) == width else cells
    return cells


def _quoted_cells(lines: Iterable[str], delimiter: str, *, strict: bool) -> list[str]:
    """Return the cells of the first record in `lines`."""
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), [])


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
        """Yield the records that are not blank and start on or before line `until`."""
        lines = self._lines()
        while self._lines_read < until:
            line = next(lines)
            number = self._lines_read
            if not line.strip():
                self._notices.add_rows(BLANK_ROWS, [number])
                continue
            try:
                if line.count('"') % 2:
                    continued = (one + "\n" for one in chain([line], lines))
                    cells = _quoted_cells(continued, self._delimiter, strict=True)
                else:
                    cells = _split_line(line, self._delimiter, width)
            except csv.Error as error:
                raise InputError(
                    f"Line {number} has a quotation mark that is not closed, or a quoted cell of "
                    f"more than {csv.field_size_limit():,} characters."
                ) from error
            if self._lines_read > number:
                self._refuse_swallowed_rows(number, cells, width or len(cells))
                self._notices.add_rows("A quoted cell runs over several lines", [number])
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
        """Yield each block that is left, with its cells if it is regular."""
        parse = partial(_parse_regular, delimiter=self._delimiter, width=width)
        parsed = worked_ahead(parse, self._blocks)
        # A quoted cell may run on into the next block, whose own parse is then of no use.
        self._blocks = (block for block, _ in parsed)
        while True:
            if self._waiting:  # This is what is left of a block that was begun line by line.
                rest = "\n".join([*self._waiting, ""])
                self._waiting.clear()
                yield rest, parse(rest)
            elif following := next(parsed, None):
                yield following
            else:
                return

    def _lines(self) -> Iterator[str]:
        while True:
            if not self._waiting:
                self._waiting.extend(lines_of(next(self._blocks, "")))
            if not self._waiting:
                return
            self._lines_read += 1
            yield self._waiting.popleft()


def _parse_regular(block: str, delimiter: str, width: int) -> pl.DataFrame | None:
    """Return the block's cells, if each line is one well-quoted record of `width` cells."""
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
