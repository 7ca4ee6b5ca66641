"""Find the row that names the columns, and the row where the data starts.

The header is the row that `header_row` states, or else the first that has every expected name.
Failing both it is guessed: a header has words where the rows below it have numbers or dates. A file
to be scored comes to that only if no one row has the model's names, as when the training file had
no header or one of two rows, and it is refused unless the guess gives those names.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from statistics import median_low

import polars as pl

from riskplane.app.ingest.batches import ERROR_CELL, Reading, Row
from riskplane.app.ingest.names import looks_like_code, name_key
from riskplane.app.ingest.notices import Notices, row_text
from riskplane.models.errors import InputError
from riskplane.models.parsing.numerals import is_currency, parse_numeral
from riskplane.models.parsing.spelling import MISSING_QUANTITY

HEAD_ROWS = 300

_DATE_OR_TIME = re.compile(r"\d+[-/.:]\d+[-/.:]\d+.*|\d\d[A-Za-z]{3}\d{2,4}(:.*)?")
_PLACEHOLDER = re.compile(r"(?i)(x|v|var|col|column|field|f)[ _]?\d+|y")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[-=_+ ]{3,}|[%#]|(in )?(year|yr|month|day|unit|point|percent|pct)s?"
    r"|count|ratio|text|string|char|num|numeric|int|integer|float|double|bool|boolean"
)


def find_header(head: Sequence[Row], reading: Reading) -> tuple[list[str], int]:
    """Return a name for each column, and the number of the first row of data."""
    header_row, expected, notices = reading.options.header_row, reading.expected, reading.notices
    rows = [Row(number, [cell.strip() for cell in cells]) for number, cells in head]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise InputError("The file is empty.")
    if header_row:
        stated = next((row for row in rows if row.number == header_row), None)
        if stated is None:
            raise InputError(
                f"`header_row` is {header_row}, but that row is blank or not there.",
                field="header_row",
            )
    else:
        naming = (row for row in rows if header_row is None and has_names(row.cells, expected))
        stated = next(naming, None)

    table = _FirstRows([row for row in rows if not stated or row.number >= stated.number])
    if stated:
        headers = table.header_rows_from(stated, strict=bool(expected))
        named, header = [stated], stated.cells
    else:
        headers = [] if header_row == 0 else table.find_header_rows()
        named, header = table.names_from(headers) if headers else ([], [])
    first_row = (
        headers[-1].number + 1 if headers else table.first_data(strict=bool(expected)).number
    )
    data = [row for row in rows if row.number >= first_row]
    if not data:
        raise InputError("The file has a header but no rows of data.")

    _report_skipped([row for row in rows if row.number < first_row], named, notices)
    if not headers and header_row is None:
        notices.add(
            "The file seems to have no header, so its columns are named column_1, column_2 and so "
            f"on. If row {first_row} holds the names, set `header_row` to {first_row}."
        )
    return _padded_header(header, data, notices), data[0].number


def table_width(widths: Iterable[int]) -> int:
    """Return the number of cells in a row, going by the rows that hold most of the cells."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width] * min(width, 8), width), default=0)


def has_names(cells: Sequence[str], names: Collection[str]) -> bool:
    """Say whether each of the names is among the cells, allowing for case and separators."""
    return 0 < len(names) <= len(cells) and {*map(name_key, names)} <= {*map(name_key, cells)}


def _report_skipped(above: Sequence[Row], named: Sequence[Row], notices: Notices) -> None:
    skipped = [row for row in above if row not in named]
    for row in skipped[:10]:
        notices.add(f"Skipped row {row.number}, above the data: {row_text(row.cells)}.")
    if further := [row.number for row in skipped[10:]]:
        notices.add_rows("Also skipped above the data", further)
    if skipped and named:
        notices.add(
            f"The column names come from row {' and '.join(str(row.number) for row in named)}. "
            "The `header_row` option chooses another."
        )


def _padded_header(header: list[str], data: Sequence[Row], notices: Notices) -> list[str]:
    """Return the header with one cell for each of the data's."""
    named = max((at + 1 for at, name in enumerate(header) if name), default=0)
    widths = [len(row.cells) for row in data if len(row.cells) >= named]
    # A tie goes to the header: the other rows are the broken ones.
    width = table_width(widths) or len(header)
    if widths.count(len(header)) >= widths.count(width):
        width = len(header)
    whole = [row.cells for row in data if len(row.cells) == width]
    if header and any(any(cells[len(header) :]) for cells in whole):
        if not _has_row_names(header, whole):
            return header
        notices.add(
            "The header is one name short, so the first column is read as row names, as R writes."
        )
        return ["", *header]
    return (header + [""] * width)[:width]


def _has_row_names(header: Sequence[str], rows: Sequence[list[str]]) -> bool:
    """Tell R's row names from a cell that holds an unquoted delimiter."""
    first = [cells[0] for cells in rows]
    return (
        len(rows[0]) == len(header) + 1
        and _is_key(first)
        and (len(first) >= 5 or first == [str(number + 1) for number in range(len(first))])
        and (not looks_like_code(header[0]) or _is_key([cells[1] for cells in rows]))
    )


def _is_key(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells)


def _is_quantity(cell: str) -> bool:
    return bool(parse_numeral(cell) or _DATE_OR_TIME.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_QUANTITY and not _is_quantity(cell)


def _holds_failed_cells(row: Row) -> bool:
    """Say whether a cell repeats, as in `tbc, tbc`, or is an error. A header has neither."""
    cells = [cell for cell in row.cells if cell]
    return not _is_key(cells) or bool(pl.Series(cells).str.contains(ERROR_CELL).any())


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


class _FirstRows:
    """The first rows of a file that are not blank."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._width = table_width(len(row.cells) for row in rows)
        self._usual = max(median_low(map(_filled, rows[len(rows) // 2 :])), 1)
        whole = (row for row in rows if len(row.cells) >= self._width - 1)
        self._wide = [row for row in whole if _filled(row) > self._usual / 2] or list(rows)
        below = self._wide[1:] or self._wide
        self._counts = [
            Counter(row.cells[at] for row in below if at < len(row.cells))
            for at in range(self._width)
        ]
        self._quantities = [
            at for at, cells in enumerate(self._counts) if _mostly_quantities(cells)
        ]

    def first_data(self, *, strict: bool) -> Row:
        """Return a headerless file's first row. If `strict`, only a lone cell is a title."""
        sparse = [row for row in self._rows if strict and _filled(row) > 1]
        return min(self._wide[:1] + sparse[:1])

    def find_header_rows(self) -> list[Row]:
        """Guess the run of header rows, which may be empty."""
        start = next((at for at, row in enumerate(self._rows) if self._is_full_data(row)), None)
        above = [row for row in self._rows[:start] if row in self._wide and self._words(row)]
        if start is None or not above:
            candidates = self._rows[: None if start is None else start + 1]
            fullest = max(map(_filled, candidates))
            first = next(
                row for row in candidates if _filled(row) >= max(fullest - 1, min(fullest, 3))
            )
            return self.header_rows_from(first, strict=False) if self._is_lone_header(first) else []
        # Export details above the header may have words too, but in fewer cells.
        fullest = max(map(_filled, above))
        first = next(row for row in above if _filled(row) == fullest)
        before = self._rows[max(self._rows.index(first) - 1, 0)]
        groups = before.number == first.number - 1 and _filled(before) > 1 and self._words(before)
        return [before] * bool(groups) + self.header_rows_from(first, strict=False)

    def header_rows_from(self, header: Row, *, strict: bool) -> list[Row]:
        """Return `header` and the rows of units or second names under it.

        `strict` is for rows that are to be scored, where a bad one must fail and not vanish.
        """
        headers = [header]
        for row in self._rows[self._rows.index(header) + 1 :][:3]:
            words = self._words(row)
            second_names = (
                words >= (3 if strict else min(2, len(self._quantities) or 2))
                and not any(map(_is_quantity, row.cells))
                and not self._recurring(row)
                and not (strict and _holds_failed_cells(row))
                and (words > 1 or _PLACEHOLDER.fullmatch(headers[-1].cells[-1]))
            )
            if not (second_names or self._is_units(row)):
                break
            headers.append(row)
        return headers

    def names_from(self, headers: Sequence[Row]) -> tuple[list[Row], list[str]]:
        """Return the rows that give the names, and the names."""
        candidates = [row for row in headers if row is headers[0] or not self._is_units(row)]
        best = max(reversed(candidates), key=_score_as_header)
        if len(candidates) == 1:
            return [best], best.cells
        upper, lower = candidates[-2:]
        used = [at for at, cells in enumerate(self._counts) if set(cells) != {""}]
        names = [best.cells[at] for at in used if at < len(best.cells)]
        complete = all(names[1:]) and len(set(names)) == len(names)
        if complete or len(upper.cells) != len(lower.cells):
            other = upper if best is lower else lower
            return [best], [best.cells[0] or other.cells[0], *best.cells[1:]]
        # Merged cells: a group's name stands over the first of its columns only.
        joined, group = [], ""
        for over, under in zip(upper.cells, lower.cells, strict=True):
            group = over or (group if under else "")
            joined.append(f"{group} {under}".strip())
        return [upper, lower], joined

    def _quantity_cells(self, row: Row) -> list[str]:
        return [row.cells[at] for at in self._quantities if at < len(row.cells)]

    def _words(self, row: Row) -> int:
        return sum(map(_is_word, self._quantity_cells(row)))

    def _is_full_data(self, row: Row) -> bool:
        quantities = sum(map(_is_quantity, self._quantity_cells(row)))
        return _filled(row) >= 0.8 * self._usual and quantities > self._words(row)

    def _is_units(self, row: Row) -> bool:
        """Say whether the row holds units, types, or a rule of dashes."""
        cells = [cell for cell in row.cells if cell.strip("-–—")]
        if any(map(_is_quantity, cells)) or self._recurring(row):
            return False
        units = [cell for cell in cells if _UNIT.fullmatch(cell) or is_currency(cell)]
        return not cells or len(units) > len(cells) / 2

    def _recurring(self, row: Row) -> int:
        """Count the row's words that turn up again further down their own columns."""
        own = row in self._wide[1:] or self._wide == [row]
        return sum(
            counts[cell] > own
            for cell, counts in zip(row.cells, self._counts, strict=False)
            if _is_word(cell)
        )

    def _is_lone_header(self, row: Row) -> bool:
        """Judge a first row that types do not give away: all words, or names like 2019, 2020."""
        if not self._quantities:
            repeated = sum(
                self._counts[at][cell] > 3 for at, cell in enumerate(row.cells[: self._width])
            )
            return repeated <= _filled(row) / 2
        if self._words(row):
            return len(set(row.cells)) >= _filled(row) and self._recurring(row) <= _filled(row) / 4
        if self._recurring(row):
            return False
        cells = [cell for cell in self._quantity_cells(row) if cell]
        if len(cells) < 3 or not all(re.fullmatch("[0-9]{1,4}", cell) for cell in cells):
            return False
        numbers = [int(cell) for cell in cells]
        by_position = all(cell == str(at) for at, cell in enumerate(c for c in row.cells if c))
        years = numbers[0] > 1900 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        return by_position or years


def _mostly_quantities(cells: Counter[str]) -> bool:
    lower = [cell for cell in cells if cell.lower() not in MISSING_QUANTITY][-20:]
    quantities = sum(cells[cell] for cell in lower if _is_quantity(cell))
    return quantities > 0 and quantities >= sum(cells[cell] for cell in lower) / 2


def _score_as_header(row: Row) -> tuple[float, int]:
    """Count distinct names, with X1 and X2 as half. On a tie, short names beat descriptions."""
    names = set(row.cells) - {""}
    worth = sum(0.5 if _PLACEHOLDER.fullmatch(name) else 1 for name in names)
    return worth, -sum(" " in name for name in names)
