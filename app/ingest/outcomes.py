"""Read a file that says which loans defaulted, and when."""

from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import NamedTuple

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.batches import ROW
from riskplane.app.ingest.field_readers import DateReader
from riskplane.app.ingest.names import find_column, name_key
from riskplane.app.ingest.notices import Notices, cells_listed, names_listed
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.text_table import open_table
from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import MISSING

_ANSWERS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0", "1.00", "1,00"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0", "0.00", "0,00"), False),
}
_STATUSES = {name_key(status): status for status in ("open", "closed", "written_off")}
_KEYS = ("decision_id", "reference")
_DATES = ("booked_on", "observed_on", "defaulted_on")

Columns = dict[str, pl.Series]


class OutcomeRows(NamedTuple):
    frame: pl.DataFrame
    """It has `decision_id` or else `reference`, then `defaulted`, then any optional columns."""
    warnings: list[str]


def read_outcomes(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    observed_on: date | None = None,
    models: Collection[str] = (),
) -> OutcomeRows:
    """Read a file of outcomes. `observed_on` is for the dated rows that have none of their own.

    A column `model` that names none of `models` is the lender's own, such as the model of a car.
    """
    with open_table(path, options, limits, expected=["defaulted", *_DATES]) as file:
        file.require_whole_rows()
        names = list(file.columns)
        named = {
            wanted: name
            for wanted in (*_KEYS, "defaulted", "model", "status", *_DATES)
            if (name := find_column(wanted, names))
        }
        found = {
            wanted: file.read([file.columns[name]]).to_series().fill_null("")
            for wanted, name in named.items()
        }
        rows = file.read([ROW])[ROW]
    is_dated = _is_dated(found, names, has_day=observed_on is not None or "observed_on" in found)
    dates = {name: found[name] for name in _DATES if name in found and is_dated}
    if is_dated:
        dates = _read_dates(dates, rows, options, file.notices, observed_on)
    elif observed_on or "observed_on" in found:
        file.notices.add(
            "The outcomes are read as undated, since the file has no column 'booked_on'. So each "
            "counts at once, however young its loan is."
        )

    # A reference is the lender's own text, spaces and leading zeros included.
    texts = {name: file.as_written(cells) for name, cells in found.items()}
    key = _key_column(found, rows)
    columns = {key: texts[key].str.strip_chars() if key == "decision_id" else texts[key]}
    columns["defaulted"] = _read_answers(found.get("defaulted"), dates, rows)
    columns |= dates
    if "model" in texts and (own := texts["model"].str.strip_chars()).is_in(list(models)).any():
        columns["model"] = own.replace("", None)
    if is_dated and "status" in found:
        columns |= _read_statuses(found["status"], rows, file.notices)

    used = {named.get(name) for name in (*_KEYS, *columns)}
    if unused := [name for name in names if name not in used]:
        file.notices.add(f"These columns were not read, and are not kept: {names_listed(unused)}.")
    return OutcomeRows(pl.DataFrame(columns), file.notices.texts())


def _is_dated(found: Columns, names: list[str], *, has_day: bool) -> bool:
    """Tell by the columns alone, so that every month's file from one system is read alike."""
    if found.keys().isdisjoint(_KEYS) or found.keys().isdisjoint({"defaulted", "defaulted_on"}):
        raise InputError(
            "An outcomes file needs 'decision_id' or 'reference', and the column 'defaulted' or "
            f"else 'booked_on', 'observed_on' and 'defaulted_on'. This one has "
            f"{names_listed(names)}."
        )
    if found.keys().isdisjoint({"booked_on", "defaulted_on"}):
        return False
    if not has_day:
        raise InputError(
            "The file has dates, but no day of observation. Give the day of the extract as "
            "`observed_on`, or add a column 'observed_on'.",
            field="observed_on",
        )
    if "booked_on" not in found:
        raise InputError("The file has 'defaulted_on', so it needs the column 'booked_on' too.")
    return True


def _read_statuses(cells: pl.Series, rows: pl.Series, notices: Notices) -> Columns:
    """Read the statuses. A column with none of our words is the lender's own, and is left out."""
    words = cells.str.strip_chars().str.to_lowercase()
    meanings = {word: _STATUSES.get(name_key(word)) for word in words.unique()}
    statuses = words.replace_strict(meanings, return_dtype=pl.String)
    if not (unread := statuses.is_null() & ~words.is_in(MISSING)).any():
        return {"status": statuses}
    wrong = cells_listed(cells, rows, unread.arg_true())
    fault = f"'status' must be open, closed or written_off. It is {wrong}."
    if statuses.count():
        raise InputError(fault)
    notices.add(f"No loan is taken as closed: {fault}")
    return {}


def _key_column(found: Columns, rows: pl.Series) -> str:
    blanks = {key: (found[key].str.strip_chars() == "").arg_true() for key in _KEYS if key in found}
    key = min(blanks, key=lambda name: len(blanks[name]))
    if len(blanks[key]):
        raise InputError(f"'{key}' is blank in row {rows[blanks[key][0]]}.")
    return key


def _read_answers(answers: pl.Series | None, dates: Columns, rows: pl.Series) -> pl.Series:
    """Read the column `defaulted`, which a row that has a date may leave blank."""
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
    """Read all date columns as one: a lone day of observation, such as 1/2, shows no order."""
    every_cell = pl.concat([cells.alias("cell") for cells in columns.values()])
    reader, dates = DateReader("booked_on", every_cell, options, notices), {}
    for name, cells in columns.items():
        dates[name], faults = reader.read(cells)
        if faults:
            hint = " If it counts days, set `date_epoch`." * cells[min(faults)].strip().isdigit()
            wrong = cells_listed(cells, rows, pl.Series(list(faults)))
            raise InputError(f"'{name}' must be a date, or blank. It is {wrong}.{hint}")
    if observed_on:
        for_booked_loans = pl.when(dates["booked_on"].is_not_null()).then(observed_on)
        own = dates.get("observed_on", pl.lit(None, pl.Date))
        dates["observed_on"] = pl.select(pl.coalesce(own, for_booked_loans)).to_series()
    return dates
