"""The warnings that reading a file gives, and the wording that its messages share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from riskplane.models.errors import InputError

_ROWS_LISTED = 20
_CELLS_LISTED = 5
_LONGEST_QUOTE = 60
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f]")


class AmbiguousColumn(InputError):
    """The column reads in two ways. The file's other columns may yet settle which."""


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def quoted(text: str) -> str:
    """Quote the text, and spell out control characters, which a page would not show."""
    shown = _CONTROL.sub(lambda sign: f"\\x{ord(sign[0]):02x}", shortened(text))
    return f"'{shown}'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], total: int) -> str:
    more = f" and {total - len(items):,} more" if total > len(items) else ""
    return ", ".join(items) + more


def names_listed(names: Sequence[str]) -> str:
    return listed([quoted(name) for name in names[:_ROWS_LISTED]], len(names))


def cells_listed(cells: pl.Series, rows: pl.Series, positions: pl.Series) -> str:
    """Return a phrase such as `'abc' in row 7, 'tbc' in row 12 and 3 more`."""
    first = positions.head(_CELLS_LISTED)
    return listed(
        [f"{quoted(cells[at].strip())} in row {rows[at]}" for at in first], len(positions)
    )


def row_text(cells: Sequence[str | None]) -> str:
    return quoted(" ".join(cell.strip() for cell in cells if cell and cell.strip()))


@dataclass
class RowTally:
    """A count of the rows of one sort, with the numbers of the first few."""

    count: int = 0
    first: list[int] = field(default_factory=list)

    def add(self, row: int) -> None:
        self.count += 1
        if len(self.first) < _ROWS_LISTED:
            self.first.append(row)

    def extend(self, rows: pl.Series) -> None:
        self.count += len(rows)
        self.first += rows.head(_ROWS_LISTED - len(self.first)).to_list()

    def __str__(self) -> str:
        numbers = listed([str(row) for row in sorted(self.first)], self.count)
        return f"row{'' if self.count == 1 else 's'} {numbers}"


@dataclass
class Notices:
    """The warnings about a file as a whole, such as the rows that were skipped."""

    messages: list[str] = field(default_factory=list)
    tallies: dict[str, RowTally] = field(default_factory=dict)

    def add(self, message: str) -> None:
        self.messages.append(message)

    def rows(self, lead: str) -> RowTally:
        """Return the tally that is reported as `lead: rows 3, 8.`, if it counts any."""
        return self.tallies.setdefault(lead, RowTally())

    def blank_rows(self) -> RowTally:
        return self.rows("Skipped as blank")

    def texts(self) -> list[str]:
        tallied = [f"{lead}: {tally}." for lead, tally in self.tallies.items() if tally.count]
        return tallied + self.messages
