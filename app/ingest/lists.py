"""Lists of records. While a table is text, a cell holds its list as JSON, whatever the format."""

import json
from dataclasses import replace
from typing import Any

import polars as pl

from riskplane.app.ingest.batches import typed_text
from riskplane.app.ingest.column_kinds import FileConventions, TypedColumn, read_column
from riskplane.app.ingest.notices import AmbiguousColumn, quoted
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import check_records, unreadable
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.nesting import MOST_FIELDS, TooManyRecords, fields_inside, records_in
from riskplane.models.parsing.spelling import MISSING_QUANTITY, RecordField, Spelling
from riskplane.models.parsing.table import ReadingNotes, as_lists

_BEGINS_RECORDS = r'^\s*\[\s*\{\s*"'
# An outer join in SQL writes `[null]` where there are no records, so it is no sign of a null list.
_MISSING_LIST = MISSING_QUANTITY - {"[null]"}
_ROWS_LOOKED_AT = 1_000
_RECORDS_AT_A_TIME = 50_000


class _NoLists(ValueError):
    """Why a column cannot be read as lists of records."""


def read_any_column(
    name: str, cells: pl.Series, rows: pl.Series, options: ReadOptions, conventions: FileConventions
) -> TypedColumn:
    """Read a column as `read_column` does, unless it holds lists or is said to."""
    stated = options.kinds.get(name)
    if stated != "list" and (stated or not _seems_lists(cells)):
        return read_column(name, cells, rows, options, conventions)
    try:
        return _read_lists(name, cells, rows, options, conventions)
    except _NoLists as cause:
        if stated and cells.str.contains(r"[^\[\]\s]").any():
            raise InputError(
                f"`kinds` says that {quoted(name)} is a list. {cause}", field="kinds"
            ) from None
        as_text = options.model_copy(update={"kinds": {name: "text"}})
        column = read_column(name, cells, rows, as_text, conventions)
        column.notes.warnings.append(f"Column {quoted(name)} is kept as text. {cause}")
        return column


def faults_in(field: Field, cells: pl.Series) -> dict[int, str]:
    """Return a sentence for each cell whose list the contract refuses, by its position."""
    faults = {}
    for at, cell in enumerate(cells):
        try:
            check_records(cell, field)
        except ValueError as cause:
            faults[at] = unreadable(field.name, cell, cause) + "."
    return faults


def lists_or_null(cells: pl.Series) -> pl.Series:
    is_missing = cells.str.strip_chars().str.to_lowercase().is_in(_MISSING_LIST)
    return cells.clone().scatter(is_missing.arg_true(), None)


def _seems_lists(cells: pl.Series) -> bool:
    """The first rows spare nearly every other column a search of the whole."""
    filled = lists_or_null(cells.head(_ROWS_LOOKED_AT)).drop_nulls()
    may_be = filled.is_empty() or filled.str.contains(r"^\s*\[").any()
    return bool(may_be and cells.str.contains(_BEGINS_RECORDS).any())


def _read_lists(
    name: str, cells: pl.Series, rows: pl.Series, options: ReadOptions, conventions: FileConventions
) -> TypedColumn:
    texts, counts = _record_cells(name, lists_or_null(cells), rows)
    record_rows = rows.repeat_by(counts.fill_null(0)).explode(empty_as_null=False)
    # JSON has types of its own, so the file's delimiter says nothing of its numbers.
    conventions = replace(conventions, delimiter=None)
    columns, notes = {}, ReadingNotes()
    for values in texts:
        whole = f"{name}.{values.name}"
        own = options if values.count() else options.model_copy(update={"kinds": {}})
        try:
            column = read_column(whole, values.alias("value"), record_rows, own, conventions)
        except AmbiguousColumn as ambiguity:
            if not conventions.known:
                raise
            own = ReadOptions(kinds={whole: "text"})
            column = read_column(whole, values.alias("value"), record_rows, own, conventions)
            column.notes.warnings.append(f"{ambiguity} Until then, it is kept as text.")
        columns[values.name] = column
        notes.warnings += column.notes.warnings
        notes.unread_cells += column.notes.unread_cells
    records = pl.DataFrame({field: one.values for field, one in columns.items()})
    fields = (
        RecordField.model_validate({"name": n, "kind": c.kind, "spelling": c.spelling})
        for n, c in columns.items()
    )
    return TypedColumn(
        "list", as_lists(records.to_struct(), counts), Spelling(fields=tuple(fields)), notes
    )


def _record_cells(name: str, cells: pl.Series, rows: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """Return all the records as a table of text, and how many of them each row has."""
    counts: list[int | None] = []
    waiting: list[dict[str, Any]] = []
    parts, names = [], dict[str, None]()
    for at, (row, cell) in enumerate(zip(rows, cells, strict=True), 1):
        try:
            records = records_in(cell)
        except TooManyRecords as cause:
            raise InputError(
                f"Row {row}: {unreadable(name, cell, cause)}. Keep fewer, or set `kinds` to text.",
                field="kinds",
            ) from None
        except ValueError as cause:
            raise _NoLists(f"Row {row}: {unreadable(name, cell, cause)}.") from None
        counts.append(None if records is None else len(records))
        waiting += records or ()
        if len(waiting) >= _RECORDS_AT_A_TIME or at == len(cells):
            names |= dict.fromkeys(key for record in waiting for key in record)
            if len(names) > MOST_FIELDS:
                raise _NoLists(f"Its records have more than the limit of {MOST_FIELDS} fields.")
            texts = {key: [_text(record.get(key)) for record in waiting] for key in names}
            parts.append(pl.DataFrame(texts, dict.fromkeys(names, pl.String), height=len(waiting)))
            waiting = []
    if not names:
        raise _NoLists("None of its lists has a record with a field.")
    table, objects = pl.concat(parts, how="diagonal"), fields_inside(frozenset(names))
    # `"terms": null` is no field, where other records have `terms.apr`.
    kept = [one for one in table if one.count() or one.name not in objects]
    return pl.DataFrame(kept), pl.Series(counts, dtype=pl.Int64)


def _text(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return None if value is None else typed_text(value)
