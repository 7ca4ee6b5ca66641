"""What every format is turned into: batches of cells, all of them text.

A batch has a String column for each of the file's, named by its position so that no user's name
can be taken for a pattern, then `ROW` and `ODD_WIDTH`. An empty cell is null or blank.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import NamedTuple, TextIO

import polars as pl

from riskplane.app.common.limits import FileTooLarge
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import Kind

ROW = "row"
"""The row's number in the file, as an editor or a spreadsheet shows it."""
ODD_WIDTH = "odd_width"
"""How many cells the row had, where that is not the table's width. Otherwise null."""
MAYBE_TOTAL = 0
"""`ODD_WIDTH` for a row that looks like a total or a note, and yet could be a loan."""

BATCH_CELLS = 500_000

ERROR_CELL = r"^\s*(?:#[\p{Lu}¡¿][\p{Lu}/0_ ]+[!?]|#GETTING_DATA|#{3,}|(?:Err|Fehler):\d{3})\s*$"
"""What a spreadsheet shows for a failed formula, such as #REF!, in any language."""

# A format that stores numbers as numbers leaves no doubt that 1.234 is about one. Writing it
# `1.234e0` carries that certainty into a column that may also hold numbers typed as text.
_AMBIGUOUS = r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})"
_IS_AMBIGUOUS = re.compile(_AMBIGUOUS + "$").match


class Row(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class TableStream:
    header: list[str]
    """One name for each column, blank where the file gives none."""
    batches: Iterator[pl.DataFrame]
    delimiter: str | None = None
    """None for a format with typed cells."""
    kinds: dict[str, Kind] = field(default_factory=dict)
    """Those that the file declares, by the batches' name for the column."""
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """Likewise, the words that the file gives for a column's codes."""


def declared_missing(column: str) -> str:
    """Name the batches' further column for the codes that a file declares as missing.

    The column itself is empty there, so a reader that knows nothing of codes takes them for null.
    """
    return f"{column}.missing"


def cell_columns(width: int) -> list[str]:
    return [str(position) for position in range(width)]


def numbered(cells: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """A batch made of consecutive rows that all have the right width."""
    return cells.with_columns(
        pl.int_range(first_row, first_row + cells.height).alias(ROW),
        pl.lit(None, pl.Int64).alias(ODD_WIDTH),
    )


def batched(rows: Iterable[Row], width: int, delimiter: str = " ") -> Iterator[pl.DataFrame]:
    """Batches of rows. A row of another width is cut to fit, with none of its text lost."""
    schema = dict.fromkeys(cell_columns(width), pl.String()) | {ROW: pl.Int64, ODD_WIDTH: pl.Int64}
    waiting: list[list[object]] = []
    for number, cells in rows:
        if len(cells) == width:
            waiting.append([*cells, number, None])
        else:
            fitted = [*cells[: width - 1], delimiter.join(cells[width - 1 :])]
            waiting.append([*fitted, *[None] * (width - len(fitted)), number, len(cells)])
        if len(waiting) * (width + 2) >= BATCH_CELLS:
            yield pl.DataFrame(waiting, schema=schema, orient="row")
            waiting = []
    if waiting:
        yield pl.DataFrame(waiting, schema=schema, orient="row")


def number_text(text: str) -> str:
    """The cell for a number that the file stored as a number."""
    return text + "e0" if _IS_AMBIGUOUS(text) else text


def numbers_text(numbers: pl.Expr) -> pl.Expr:
    """`number_text` for a column of floats or decimals."""
    text = numbers.cast(pl.String).str.strip_suffix(".0")
    return pl.when(text.str.contains(_AMBIGUOUS + "$")).then(text + "e0").otherwise(text)


def as_written(cells: pl.Series) -> pl.Series:
    """Undo `number_text`, for cells that are shown and not read as numbers."""
    return cells.str.replace(_AMBIGUOUS + "e0$", "${1}")


def typed_text(value: object) -> str:
    """The cell for a spreadsheet's value."""
    if isinstance(value, float):
        return number_text(repr(value).removesuffix(".0"))
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


_BLOCK_CHARACTERS = 2**22
_LONGEST_LINE = 2**24


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding or "utf-8") as file:
            yield file
    except UnicodeError as error:
        raise InputError(
            f"The file is not {encoding or 'UTF-8'} text. Name its encoding with the `encoding` "
            "option (such as cp1252, latin-1, gbk or utf-16), or save it as UTF-8."
        ) from error


def text_start(path: Path, encoding: str | None) -> str:
    """Enough to tell the format by, under however long a comment."""
    with open_text(path, encoding) as file:
        return file.read(2**18).lstrip("\ufeff")


def text_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """Runs of whole lines, each line ending in a line feed whatever the file used."""
    with open_text(path, encoding) as file:
        block = file.read(_BLOCK_CHARACTERS).lstrip("\ufeff")
        if block.count("\0", 0, 1000) > len(block[:1000]) / 3:
            raise UnicodeError
        while block:
            rest = file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise FileTooLarge(f"A line is longer than {_LONGEST_LINE:,} characters.")
            # Mainframe exports pad with NUL, and DOS ones end with Ctrl-Z.
            block = (block + rest).replace("\0", " ").removesuffix("\x1a")
            yield block if block.endswith("\n") else block + "\n"
            block = file.read(_BLOCK_CHARACTERS)


def lines_of(block: str) -> list[str]:
    # str.splitlines would also break at form feeds and other signs that a cell may hold.
    return block.split("\n")[:-1]


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    for block in text_blocks(path, encoding):
        yield from lines_of(block)
