"""Read a file that says which loans defaulted."""

from pathlib import Path

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.importing.grid import ROW, as_written
from riskplane.app.importing.names import find_column
from riskplane.app.importing.notices import cells_listed, names_listed
from riskplane.app.importing.options import ReadOptions
from riskplane.app.importing.raw import open_raw
from riskplane.models.errors import InputError

_ANSWERS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0", "1.00", "1,00"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0", "0.00", "0,00"), False),
}


def read_outcomes(path: Path, options: ReadOptions, limits: Limits) -> pl.DataFrame:
    """`decision_id` if every row has one, or else `reference`; `defaulted`; and any `model`."""
    with open_raw(path, options, limits, expected=["defaulted"]) as raw:
        raw.require_whole_rows()
        names = list(raw.columns)
        found = {
            wanted: raw.read([raw.columns[name]]).to_series().fill_null("")
            for wanted in ("decision_id", "reference", "defaulted", "model")
            if (name := find_column(wanted, names))
        }
        rows = raw.read([ROW])[ROW]
    answers, models = found.pop("defaulted", None), found.pop("model", None)
    if answers is None or not found:
        raise InputError(
            "An outcomes file needs the column 'defaulted', and 'decision_id' or 'reference'. "
            f"This one has {names_listed(names)}."
        )

    words = answers.str.strip_chars().str.to_lowercase()
    defaulted = words.replace_strict(_ANSWERS, default=None, return_dtype=pl.Boolean)
    if defaulted.has_nulls():
        wrong = cells_listed(answers, rows, defaulted.is_null().arg_true())
        raise InputError(f"'defaulted' must be true or false, yes or no, or 1 or 0. It is {wrong}.")

    blanks = {name: (cells.str.strip_chars() == "").arg_true() for name, cells in found.items()}
    key = min(blanks, key=lambda name: len(blanks[name]))
    if len(blanks[key]):
        raise InputError(f"'{key}' is blank in row {rows[blanks[key][0]]}.")
    # A reference is the lender's own text, spaces and leading zeros included.
    ids = found[key] if raw.delimiter else as_written(found[key])
    columns = {key: ids.str.strip_chars() if key == "decision_id" else ids, "defaulted": defaulted}
    if models is not None:
        models = models if raw.delimiter else as_written(models)
        columns["model"] = models.str.strip_chars().replace("", None)
    return pl.DataFrame(columns)
