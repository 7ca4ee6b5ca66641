"""Answering a request that holds outcomes. A file or a large body goes to a child process."""

from datetime import date
from pathlib import Path

import sqlalchemy as sa
from pydantic import BaseModel, Field, TypeAdapter

from riskplane.app.auth.roles import Caller
from riskplane.app.common.limits import Limits
from riskplane.app.common.request_values import Label, parse_json
from riskplane.app.ingest.outcomes import read_outcomes
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.loans.matching import match_outcomes
from riskplane.app.loans.outcomes import IsCorrection, Outcome, Outcomes, WhenUnmatched
from riskplane.app.loans.recording import OutcomesRefused, record_outcomes
from riskplane.app.registry.versions import list_models
from riskplane.app.tasks.calls import Message


class FileRecording(BaseModel):
    """How to record a file's outcomes."""

    model: Label | None = Field(None, description="For references whose row names no model.")
    observed_on: date | None = Field(None, description="For dated rows that have none.")
    unmatched: WhenUnmatched = "refuse"
    correct: IsCorrection = False


def answer_body(engine: sa.Engine, path: Path, caller: Caller) -> Message:
    sent = Outcomes.model_validate(parse_json(path.read_bytes()))
    return _answer(engine, sent, caller, path.parent)


def _answer(engine: sa.Engine, sent: Outcomes, caller: Caller, folder: Path) -> Message:
    """Return `OutcomesRecorded`, or else a message with the key `listing` or `unmatched`."""
    if sent.unmatched == "list":
        matching = match_outcomes(engine, sent.outcomes, sent.model, caller.confined_to)
        listing = folder / "unmatched.csv"  # it goes when the upload's folder does
        listing.write_bytes(matching.unmatched_csv())
        return {"listing": str(listing)}
    try:
        answer = record_outcomes(
            engine,
            sent.outcomes,
            caller.name,
            sent.model,
            confined_to=caller.confined_to,
            skip_unmatched=sent.unmatched == "skip",
            correct=sent.correct,
        )
    except OutcomesRefused as refusal:
        return {"unmatched": refusal.unmatched.model_dump()}
    return answer.model_dump()


def answer_file(
    engine: sa.Engine,
    path: Path,
    options: ReadOptions,
    limits: Limits,
    recording: FileRecording,
    caller: Caller,
) -> Message:
    with engine.connect() as connection:
        names = [known.name for known in list_models(connection)]
    frame, warnings = read_outcomes(path, options, limits, recording.observed_on, names)
    outcomes = TypeAdapter(list[Outcome]).validate_python(frame.to_dicts())
    # A file may hold more outcomes than a body, so the body's limit is not checked.
    sent = Outcomes.model_construct(
        outcomes=outcomes, **recording.model_dump(exclude={"observed_on"})
    )
    answer = _answer(engine, sent, caller, path.parent)
    return answer | {"warnings": warnings + answer.get("warnings", [])}
