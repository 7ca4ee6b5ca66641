"""Read a scorecard's points table: each row's variable, bin and points."""

import re
from pathlib import Path

from riskplane.app.common.limits import Limits
from riskplane.app.importing.column_cells import Habits
from riskplane.app.importing.columns import read_column
from riskplane.app.importing.grid import ROW
from riskplane.app.importing.notices import names_listed, quoted
from riskplane.app.importing.options import ReadOptions
from riskplane.app.importing.raw import open_raw
from riskplane.models.errors import InputError
from riskplane.models.incumbents.incumbent import MOST_BINS, MOST_BYTES
from riskplane.models.incumbents.points_table import PointsRow, PointsTable

_HEADINGS = (
    ("variable", "characteristic", "field", "feature", "name"),
    ("bin", "attribute", "range", "value"),
    ("points", "score"),
)
# What `write_csv` puts before a text that a spreadsheet would run.
_DEFUSED = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")


def read_points(path: Path, options: ReadOptions) -> PointsTable:
    limits = Limits(max_bytes=MOST_BYTES, max_rows=MOST_BINS)
    expected = [name for names in _HEADINGS for name in names]
    with open_raw(path, options, limits, expected, memory=MOST_BYTES) as raw:
        raw.require_whole_rows()
        written = {name.lower(): name for name in raw.columns}
        found = {name: raw.columns[own] for name, own in written.items()}
        headings = [next((name for name in names if name in found), "") for names in _HEADINGS]
        if not all(headings):
            raise InputError(
                "A points table needs the columns variable, bin and points. "
                f"The file has {names_listed(list(raw.columns))}."
            )
        lines, variables, bins, cells = raw.read([ROW, *(found[name] for name in headings)])
    as_numbers = options.model_copy(update={"kinds": {"points": "number"}})
    points = read_column("points", cells, lines, as_numbers, Habits(raw.delimiter, known=True))
    rows, variable = [], ""
    for line, *texts, cell, number in zip(
        lines, variables, bins, cells, points.values, strict=True
    ):
        name, label = (_DEFUSED.sub("", (text or "").strip()) for text in texts)
        variable = name or variable  # a spreadsheet often names each variable once
        if not (label or (cell or "").strip()):
            continue
        if number is None or not variable:
            fault = f"has {quoted(cell or '')} for its points" if variable else "names no variable"
            raise InputError(f"Row {line} of the points table {fault}.")
        rows.append(PointsRow(variable, label, number))
    return PointsTable(tuple(written[name] for name in headings), rows)
