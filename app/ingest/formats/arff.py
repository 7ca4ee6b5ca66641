"""Weka's ARFF: a line that declares each column, then rows with commas."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from riskplane.app.ingest.batches import Reading, Row, TableStream, batched
from riskplane.app.ingest.formats.plain_text import text_lines
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import Kind

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{)?""")


def is_arff(start: str) -> bool:
    lines = (line.strip() for line in start.split("\n"))
    first = next((line for line in lines if line and not line.startswith("%")), "")
    return first.lower().startswith("@relation")


def read_arff(path: Path, reading: Reading) -> TableStream:
    stripped = enumerate(map(str.strip, text_lines(path, reading.options.encoding)), 1)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    names: list[str] = []
    kinds: dict[str, Kind] = {}
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if declared := _ATTRIBUTE.match(line):
            if declared[4]:
                kinds[str(len(names))] = "category"
            names.append(declared[1] or declared[2] or declared[3] or "")
            reading.limits.check_shape(0, len(names))
    if not names:
        raise InputError("The ARFF file has no @attribute line.")
    return TableStream(names, batched(_rows(lines), len(names), ","), ",", kinds=kinds)


def _rows(lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
    for number, line in lines:
        if line.startswith("{"):
            raise InputError(f"Line {number} is a row of sparse ARFF. Save the table as CSV.")
        try:
            yield Row(number, _quoted_cells(line) if re.search("['\"]", line) else line.split(","))
        except ValueError:
            raise InputError(f"Line {number} has a quotation mark that is not closed.") from None


def _quoted_cells(line: str) -> list[str]:
    """As in a shell, and unlike CSV, either mark quotes a cell and a backslash escapes."""
    cells = shlex.shlex(line, posix=True)
    cells.whitespace, cells.whitespace_split, cells.commenters = ",", True, ""
    cells.escapedquotes = cells.quotes
    return list(cells)
