"""Answering a request that holds outcomes. A file or a large body goes to a child process."""

from collections.abc import Callable, Sequence
from datetime import date
from itertools import repeat
from pathlib import Path

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.auth.roles import Caller
from riskplane.app.common.limits import Limits
from riskplane.app.common.request_values import Label, parse_json
from riskplane.app.ingest.extract_layout import FIELDS, MissingColumn
from riskplane.app.ingest.outcomes import OutcomeRows, read_outcomes
from riskplane.app.loans.layouts import ExtractOptions, remember_layout, remembered_layout
from riskplane.app.loans.matching import match_outcomes
from riskplane.app.loans.outcomes import IsBackBook, IsCorrection, Outcomes, Sent, WhenUnmatched
from riskplane.app.loans.recording import OutcomesRefused, record_outcomes
from riskplane.app.registry.versions import list_models
from riskplane.app.tasks.calls import Message
from riskplane.models.errors import InputError

_OPENING_OPTIONS = ("encoding", "delimiter", "sheet", "header_row")


class FileRecording(BaseModel):
    """How to record a file's outcomes."""

    model: Label | None = Field(None, description="For references whose row names no model.")
    observed_on: date | None = Field(None, description="For dated rows that have none.")
    unmatched: WhenUnmatched = "refuse"
    correct: IsCorrection = False
    back_book: IsBackBook = False


def answer_body(engine: sa.Engine, path: Path, caller: Caller) -> Message:
    body = Outcomes.model_validate(parse_json(path.read_bytes()))
    return _answer(engine, [one.as_sent() for one in body.outcomes], body, caller, path.parent)


def _answer(
    engine: sa.Engine,
    outcomes: Sequence[Sent],
    how: Outcomes | FileRecording,
    caller: Caller,
    folder: Path,
) -> Message:
    """Return `OutcomesRecorded`, or else a message with the key `listing` or `unmatched`."""
    if how.unmatched == "list":
        matching = match_outcomes(engine, outcomes, how.model, caller.confined_to, how.back_book)
        listing = folder / "unmatched.csv"  # it goes when the upload's folder does
        listing.write_bytes(matching.unmatched_csv())
        return {"listing": str(listing)}
    try:
        answer = record_outcomes(
            engine,
            outcomes,
            caller.name,
            how.model,
            confined_to=caller.confined_to,
            skip_unmatched=how.unmatched == "skip",
            correct=how.correct,
            back_book=how.back_book,
        )
    except OutcomesRefused as refusal:
        return {"unmatched": refusal.unmatched.model_dump()}
    return answer.model_dump()


def answer_file(
    engine: sa.Engine,
    path: Path,
    given: ExtractOptions,
    limits: Limits,
    how: FileRecording,
    caller: Caller,
) -> Message:
    with engine.connect() as connection:
        names = [known.name for known in list_models(connection)]
        remembered = remembered_layout(connection, how.model)

    def read(options: ExtractOptions) -> OutcomeRows:
        return read_outcomes(path, options, limits, how.observed_on, names, options)

    options, (frame, warnings, columns) = _read_as_last_time(read, given, remembered)
    values = (frame[name].to_list() if name in frame else repeat(None) for name in Sent._fields)
    outcomes = list(map(Sent._make, zip(*values, strict=False)))
    answer = _answer(engine, outcomes, how, caller, path.parent)

    is_extract = given.columns or not columns.keys().isdisjoint({"days_past_due", "status"})
    was_stored = answer.get("recorded") or answer.get("outdated")
    if how.model in names and given.stated and is_extract and was_stored and not caller.confined_to:
        found = {f"{field}_column": name for field, name in columns.items() if field in FIELDS}
        # A workbook may keep last month's sheet beside the new one.
        layout = options.model_copy(update=found | {"sheet": None})
        remember_layout(engine, how.model, layout, caller.name)
    return answer | {"warnings": warnings + answer.get("warnings", [])}


def _read_as_last_time(
    read: Callable[[ExtractOptions], OutcomeRows], given: ExtractOptions, remembered: ExtractOptions
) -> tuple[ExtractOptions, OutcomeRows]:
    """A file that lacks a remembered column is of another kind, and takes only the statuses."""
    as_before = given.over(remembered)
    afresh = given.over(ExtractOptions(status_values=remembered.status_values))
    try:
        return as_before, read(as_before)
    except InputError as error:
        is_another_kind = isinstance(error, MissingColumn) or error.field in _OPENING_OPTIONS
        if as_before == afresh or not is_another_kind:
            raise
        difference = f"It could not be read as the model's last extract was: {error}"
    try:
        rows = read(afresh)
    except InputError as error:
        error.args = (f"{error} {difference}",)
        raise
    return afresh, rows
