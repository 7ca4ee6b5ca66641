"""Answering a request that holds outcomes. A file or a large body goes to a child process."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from riskplane.app.auth.roles import Caller, Role
from riskplane.app.common.limits import Limits
from riskplane.app.common.request_values import parse_json
from riskplane.app.common.tasks import Message, perform
from riskplane.app.db.engine import open_database
from riskplane.app.ingest.outcomes import read_outcomes
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.loans.matching import match_outcomes
from riskplane.app.loans.outcomes import Outcome, Outcomes, WhenUnmatched
from riskplane.app.loans.recording import OutcomesRefused, record_outcomes
from riskplane.app.registry.versions import list_models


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


def _task(
    database_url: str,
    path: str,
    options: dict[str, Any],
    limits: dict[str, Any],
    actor: str,
    role: str,
    is_body: bool = False,
    model: str | None = None,
    unmatched: WhenUnmatched = "refuse",
    correct: bool = False,
    observed_on: str | None = None,
) -> Iterator[Message]:
    engine, file, caller = open_database(database_url), Path(path), Caller(actor, Role(role))
    if is_body:
        yield answer_body(engine, file, caller)
        return
    day = date.fromisoformat(observed_on) if observed_on else None
    with engine.connect() as connection:
        names = [known.name for known in list_models(connection)]
    frame, warnings = read_outcomes(file, ReadOptions(**options), Limits(**limits), day, names)
    outcomes = TypeAdapter(list[Outcome]).validate_python(frame.to_dicts())
    # A file may hold more outcomes than a body, so the body's limit is not checked.
    sent = Outcomes.model_construct(
        outcomes=outcomes, model=model, unmatched=unmatched, correct=correct
    )
    answer = _answer(engine, sent, caller, file.parent)
    yield answer | {"warnings": warnings + answer.get("warnings", [])}


if __name__ == "__main__":
    perform(_task)
