"""Read a scorecard's points table: each row's variable, bin and points."""

import re
import unicodedata
from pathlib import Path

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.batches import ROW
from riskplane.app.ingest.column_kinds import FileConventions, read_column
from riskplane.app.ingest.names import find_column
from riskplane.app.ingest.notices import names_listed, quoted
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.text_table import TextTable, open_table
from riskplane.models.errors import InputError
from riskplane.models.model_import.import_options import ImportSpec
from riskplane.models.model_import.incumbent import MOST_BINS, MOST_BYTES
from riskplane.models.model_import.points_table import BASE_ROW, NULL_WORDS, PointsRow, PointsTable

# Each column's usual headings, the likeliest first, in lower case and with no sign or final s.
_HEADINGS = {
    "variable_column": (
        *("variable", "characteristic", "field", "feature", "predictor", "variablename"),
        *("featurename", "varname", "var", "name", "factor", "attribute", "变量", "特征"),
    ),
    "bin_column": (
        *("bin", "binlabel", "binrange", "binning", "range", "interval", "bucket", "band"),
        *("attribute", "value", "label", "category", "level", "condition", "map", "分箱"),
    ),
    "points_column": (
        *("point", "scorecardpoint", "scorepoint", "partialscore", "score", "分数", "得分"),
    ),
}
# What `write_csv` puts before a text that a spreadsheet would run.
_DEFUSED = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")


def read_points(path: Path, options: ReadOptions, spec: ImportSpec) -> PointsTable:
    limits = Limits(max_bytes=MOST_BYTES, max_rows=MOST_BINS)
    stated = spec.model_dump(include=set(_HEADINGS), exclude_none=True)
    expected = [name + end for names in _HEADINGS.values() for name in names for end in ("", "s")]
    with open_table(
        path, options, limits, [*stated.values(), *expected], memory=MOST_BYTES
    ) as file:
        file.require_whole_rows()
        headings = _headings(file, stated)
        lines, variables, bins, cells = file.read([ROW, *(file.columns[name] for name in headings)])
    as_numbers = options.model_copy(update={"kinds": {"points": "number"}})
    points = read_column(
        "points", cells, lines, as_numbers, FileConventions(file.delimiter, known=True)
    )
    rows, variable = [], ""
    for line, *texts, cell, number in zip(
        lines, variables, bins, cells, points.values, strict=True
    ):
        name, label = (_DEFUSED.sub("", (text or "").strip()) for text in texts)
        if not name and BASE_ROW.fullmatch(label) and re.search("(?i)point|score|intercept", label):
            name = label
        # A spreadsheet often names each variable once.
        variable = unicodedata.normalize("NFC", name) or variable
        if not (label or (cell or "").strip()):
            continue
        if number is None and label.lower() in NULL_WORDS and (cell or "").lower() in ("", "nan"):
            continue  # MATLAB lists null whether or not the card scores it.
        if number is None or not variable:
            fault = f"has {quoted(cell or '')} for its points" if variable else "names no variable"
            raise InputError(f"Row {line} of the points table {fault}.")
        rows.append(PointsRow(variable, label, number))
    return PointsTable(headings, rows)


def _headings(file: TextTable, stated: dict[str, str]) -> tuple[str, ...]:
    """Return the names of the columns of variables, bins and points."""
    columns, found = list(file.columns), dict[str, str]()
    for option, wanted in stated.items():
        if (name := find_column(wanted, columns)) is None or name in found.values():
            raise InputError(
                f"`{option}` names {quoted(wanted)}, which is not a column of its own in the "
                f"points table. It has {names_listed(columns)}.",
                field=option,
            )
        found[option] = name
    for option in (one for one in _HEADINGS if one not in stated):
        free = [name for name in columns if name not in found.values()]
        if len(names := _likeliest(file, option, free)) > 1:
            raise InputError(
                f"The points table has the columns {names_listed(names)}, and only one of them "
                f"can be used. Say which with `{option}`.",
                code="ambiguous",
                field=option,
            )
        if names:
            found[option] = names[0]
    if absent := [f"`{option}`" for option in _HEADINGS if option not in found]:
        raise InputError(
            "A points table needs the columns variable, bin and points. The file has "
            f"{names_listed(columns)}: say which is which with {' and '.join(absent)}."
        )
    return tuple(found[option] for option in _HEADINGS)


def _likeliest(file: TextTable, option: str, names: list[str]) -> list[str]:
    """Return the columns that fit the option best. Several are a tie."""
    usual = _HEADINGS[option]
    letters = {name: re.sub(r"[\W_]+|s$", "", file.given_name(name).lower()) for name in names}
    ranks = {name: usual.index(one) for name, one in letters.items() if one in usual}
    if option == "bin_column":
        # A table may number its bins beside their labels, and no heading shows which is which.
        ranks |= {name: len(usual) for name in ranks if _holds_counts(file, name)}
    return [name for name, rank in ranks.items() if rank == min(ranks.values())]


def _holds_counts(file: TextTable, name: str) -> bool:
    [cells] = file.read([file.columns[name]])
    return bool(cells.str.contains(r"^\s*\d*\s*$").all())
