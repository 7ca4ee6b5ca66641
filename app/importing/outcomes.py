"""Read a file that says which loans defaulted, and when."""

from datetime import date
from pathlib import Path
from typing import NamedTuple

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.importing.date_inputs import plan_date_cells
from riskplane.app.importing.grid import ROW, as_written
from riskplane.app.importing.names import find_column
from riskplane.app.importing.notices import Notices, cells_listed, names_listed
from riskplane.app.importing.options import ReadOptions
from riskplane.app.importing.raw import open_raw
from riskplane.models.errors import InputError
from riskplane.models.features.spelling import MISSING

_ANSWERS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0", "1.00", "1,00"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0", "0.00", "0,00"), False),
}
_KEYS = ("decision_id", "reference")
_DATES = ("booked_on", "observed_on", "defaulted_on")

Columns = dict[str, pl.Series]


class OutcomeRows(NamedTuple):
    frame: pl.DataFrame
    """`decision_id` if every row has one, or else `reference`; `defaulted`; any dates and model."""
    warnings: list[str]


def read_outcomes(
    path: Path, options: ReadOptions, limits: Limits, observed_on: date | None = None
) -> OutcomeRows:
    """`observed_on` is for the dated rows that have none of their own."""
    with open_raw(path, options, limits, expected=["defaulted", *_DATES]) as raw:
        raw.require_whole_rows()
        names = list(raw.columns)
        found = {
            wanted: raw.read([raw.columns[name]]).to_series().fill_null("")
            for wanted in (*_KEYS, "defaulted", "model", *_DATES)
            if (name := find_column(wanted, names))
        }
        rows = raw.read([ROW])[ROW]
    # By its columns alone, so that every month's file from one system is read the same way.
    is_dated = found.keys() >= ({"booked_on"} if observed_on else set(_DATES))
    says_outcomes = "defaulted" in found or (is_dated and "defaulted_on" in found)
    if not says_outcomes or found.keys().isdisjoint(_KEYS):
        raise InputError(
            "An outcomes file needs 'decision_id' or 'reference', and the column 'defaulted' or "
            f"else 'booked_on', 'observed_on' and 'defaulted_on'. This one has "
            f"{names_listed(names)}."
        )
    dates = {name: found[name] for name in _DATES if name in found}
    if is_dated:
        dates = _read_dates(dates, rows, options, raw.notices, observed_on)
    elif dates or observed_on:
        raw.notices.add(
            "The outcomes are read as undated, so one that is good clears any stored default. "
            "Dates need the columns 'booked_on' and 'defaulted_on', and 'observed_on' as a column "
            "or an option."
        )
        dates = {}

    # A reference is the lender's own text, spaces and leading zeros included.
    texts = {name: cells if raw.delimiter else as_written(cells) for name, cells in found.items()}
    key = _key(found, rows)
    columns = {key: texts[key].str.strip_chars() if key == "decision_id" else texts[key]}
    columns["defaulted"] = _read_answers(found.get("defaulted"), dates, rows)
    if "model" in texts:
        columns["model"] = texts["model"].str.strip_chars().replace("", None)
    return OutcomeRows(pl.DataFrame(columns | dates), raw.notices.texts())


def _key(found: Columns, rows: pl.Series) -> str:
    blanks = {key: (found[key].str.strip_chars() == "").arg_true() for key in _KEYS if key in found}
    key = min(blanks, key=lambda name: len(blanks[name]))
    if len(blanks[key]):
        raise InputError(f"'{key}' is blank in row {rows[blanks[key][0]]}.")
    return key


def _read_answers(answers: pl.Series | None, dates: Columns, rows: pl.Series) -> pl.Series:
    """A row that has a date needs no answer."""
    has_date = pl.repeat(False, len(rows), eager=True)
    for days in dates.values():
        has_date |= days.is_not_null()
    if answers is None:
        if not has_date.all():
            raise InputError(f"Row {rows[(~has_date).arg_true()[0]]} has no date, and no outcome.")
        return pl.repeat(None, len(rows), dtype=pl.Boolean, eager=True)
    words = answers.str.strip_chars().str.to_lowercase()
    defaulted = words.replace_strict(_ANSWERS, default=None, return_dtype=pl.Boolean)
    is_blank = words.is_in(MISSING)
    if (unread := defaulted.is_null() & ~(has_date & is_blank)).any():
        wrong = cells_listed(answers, rows, unread.arg_true())
        raise InputError(f"'defaulted' must be true or false, yes or no, or 1 or 0. It is {wrong}.")
    return defaulted


def _read_dates(
    columns: Columns,
    rows: pl.Series,
    options: ReadOptions,
    notices: Notices,
    observed_on: date | None,
) -> Columns:
    """As one column, since a month's file may have a single day of observation, such as 1/2."""
    every_cell = pl.concat([cells.alias("cell") for cells in columns.values()])
    plan, dates = plan_date_cells(every_cell, "booked_on", options, notices), {}
    for name, cells in columns.items():
        dates[name], faults = plan.read(cells)
        if faults:
            hint = " If it counts days, set `date_epoch`." * cells[min(faults)].strip().isdigit()
            wrong = cells_listed(cells, rows, pl.Series(list(faults)))
            raise InputError(f"'{name}' must be a date, or blank. It is {wrong}.{hint}")
    if observed_on:
        of_the_file = pl.when(dates["booked_on"].is_not_null()).then(observed_on)
        own = dates.get("observed_on", pl.lit(None, pl.Date))
        dates["observed_on"] = pl.select(pl.coalesce(own, of_the_file)).to_series()
    return dates
