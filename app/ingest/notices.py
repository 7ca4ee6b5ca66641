"""The warnings that reading a file gives, and the wording that its messages share."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from riskplane.models.errors import InputError

BLANK_ROWS = "Skipped as blank"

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


def listed(items: Iterable[str], total: int, most: int = _CELLS_LISTED) -> str:
    """Join the first few of `total` items, and count the rest."""
    return ", ".join(islice(items, most)) + f" and {total - most:,} more" * (total > most)


def names_listed(names: Sequence[str]) -> str:
    return listed(map(quoted, names), len(names), _ROWS_LISTED)


def cells_listed(cells: pl.Series, rows: pl.Series, positions: pl.Series) -> str:
    """Return a phrase such as `'abc' in row 7, 'tbc' in row 12 and 3 more`."""
    found = (f"{quoted(cells[at].strip())} in row {rows[at]}" for at in positions)
    return listed(found, len(positions))


def row_text(cells: Sequence[str | None]) -> str:
    return quoted(" ".join(cell.strip() for cell in cells if cell and cell.strip()))


class Notices:
    """The warnings about a file as a whole, such as the rows that were skipped."""

    def __init__(self) -> None:
        self._messages: list[str] = []
        self._rows: dict[str, tuple[int, list[int]]] = {}

    def add(self, message: str) -> None:
        self._messages.append(message)

    def add_rows(self, lead: str, rows: Sequence[int] | pl.Series) -> None:
        """Count rows toward the one warning `lead: rows 3, 8.`, which names only the first few."""
        count, first = self._rows.get(lead, (0, []))
        self._rows[lead] = count + len(rows), [*first, *rows[: _ROWS_LISTED - len(first)]]

    def texts(self) -> list[str]:
        return [
            f"{lead}: row{'s' * (count > 1)} {listed(map(str, sorted(first)), count, len(first))}."
            for lead, (count, first) in self._rows.items()
            if count
        ] + self._messages
