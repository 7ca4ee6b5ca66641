"""Batches of text cells, which the reader of every format yields.

A batch has a String column for each of the file's, named by its position so that no user's name
can be taken for a pattern, then `ROW` and `ODD_WIDTH`. An empty cell is null or blank.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.notices import Notices
from riskplane.app.ingest.read_options import ReadOptions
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

# A format that stores numbers as numbers shows that 1.234 is about one. Writing it
# `1.234e0` keeps it unambiguous in a column that may also hold numbers typed as text.
_AMBIGUOUS = r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})"
_IS_AMBIGUOUS = re.compile(_AMBIGUOUS + "$").match


@dataclass(frozen=True)
class Reading:
    """What a format's reader is given besides the file."""

    options: ReadOptions
    limits: Limits
    expected: Collection[str]
    """The names that the caller looks for. They find the header row and the delimiter."""
    notices: Notices


class Row(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class TableStream:
    """A table as a reader yields it. Its batches can be read once."""

    header: list[str]
    """One name for each column, blank where the file gives none."""
    batches: Iterator[pl.DataFrame]
    delimiter: str | None = None
    """None for a format with typed cells."""
    kinds: dict[str, Kind] = field(default_factory=dict)
    """The kinds that the file declares, by the batches' name for the column."""
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """The value labels that the file gives for a column's codes, by the same name."""


def declared_missing(column: str) -> str:
    """Name the batches' further column for the codes that a file declares as missing.

    The column itself is empty there, so a reader that knows nothing of codes takes them for null.
    """
    return f"{column}.missing"


def cell_columns(width: int) -> list[str]:
    return [str(position) for position in range(width)]


def numbered(cells: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """Make a batch of consecutive rows that all have the right width."""
    return cells.with_columns(
        pl.int_range(first_row, first_row + cells.height).alias(ROW),
        pl.lit(None, pl.Int64).alias(ODD_WIDTH),
    )


def batched(rows: Iterable[Row], width: int, delimiter: str = " ") -> Iterator[pl.DataFrame]:
    """Yield the rows in batches. A row of another width is cut to fit, with no text lost."""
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
    """Return the cell for a number that the file stored as a number."""
    return text + "e0" if _IS_AMBIGUOUS(text) else text


def numbers_text(numbers: pl.Expr) -> pl.Expr:
    """Apply `number_text` to a column of floats or decimals."""
    text = numbers.cast(pl.String).str.strip_suffix(".0")
    return pl.when(text.str.contains(_AMBIGUOUS + "$")).then(text + "e0").otherwise(text)


def as_written(cells: pl.Series) -> pl.Series:
    """Undo `number_text`, for cells that are shown and not read as numbers."""
    return cells.str.replace(_AMBIGUOUS + "e0$", "${1}")


def typed_text(value: object) -> str:
    """Return the cell for a value from a spreadsheet or from JSON."""
    if isinstance(value, float):
        return number_text(repr(value).removesuffix(".0"))
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)
