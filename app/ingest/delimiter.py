"""Split a line into cells, and choose the delimiter that makes a table of a file's lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence

# On a tie the earlier wins, because commas and spaces also occur inside cells.
_CANDIDATES = ("\t", ";", "|", ",", " ")
_QUOTED = re.compile(r'"[^"]*"')
_ANOTHER_DELIMITER = re.compile(r"[;|]|(?<![0-9]),|,(?![0-9])")


def quoted_cells(lines: Iterable[str], delimiter: str, *, strict: bool) -> list[str]:
    """The first record in `lines`."""
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), [])


def split_line(line: str, delimiter: str, width: int | None = None) -> list[str]:
    if delimiter != " ":
        return (
            quoted_cells([line], delimiter, strict=False) if '"' in line else line.split(delimiter)
        )
    if '"' in line:
        cells = quoted_cells([line.strip()], " ", strict=False)
    else:
        cells = re.findall(r"[^ \t]+", line)
    # Two spaces are usually alignment. They hold an empty cell only if the row needs one.
    if (
        width
        and len(cells) < width
        and len(single := next(csv.reader([line], delimiter=" "))) == width
    ):
        return single
    return cells


def table_width(widths: Iterable[int]) -> int:
    """The number of cells a row has, going by the rows that hold most of the cells."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width] * min(width, 8), width), default=0)


def choose_delimiter(lines: Sequence[str]) -> str | None:
    """None if nothing splits the lines evenly, as in a file of one column."""
    filled = [line for line in lines if line.strip()]
    fits = {delimiter: _fit(filled, delimiter) for delimiter in _CANDIDATES}
    best = max(fits, key=lambda delimiter: fits[delimiter])
    return best if fits[best] > 0 else None


def _fit(lines: Sequence[str], delimiter: str) -> float:
    """Lines of the table's width count for it. Titles are free, but later misfits count against."""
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
    if delimiter != " " and unsplit <= len(fitting):
        return max(len(fitting) + header - misfits / 2, 0.5)
    return len(fitting) + header - misfits / 2


def _is_prose(fitting: Sequence[str], widths: Sequence[int]) -> bool:
    """Whether the spaces lie inside cells: between other delimiters, or in a lone column."""
    with_others = sum(bool(_ANOTHER_DELIMITER.search(line)) for line in fitting)
    return with_others > len(fitting) / 2 or (widths[0] == 1 and max(widths) == 2)
