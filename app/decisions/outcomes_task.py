"""Answering a request that holds outcomes. A file, or a large body, is a task's to answer."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from riskplane.app.common.limits import Limits
from riskplane.app.common.strict_json import parse_json
from riskplane.app.common.tasks import Message, perform
from riskplane.app.db.engine import open_database
from riskplane.app.decisions.outcome import Outcome, Outcomes, WhenUnmatched
from riskplane.app.decisions.outcome_matching import match_outcomes
from riskplane.app.decisions.outcomes import OutcomesRefused, record_outcomes
from riskplane.app.importing import ReadOptions, read_outcomes
from riskplane.app.registry.versions import list_models


def answer_body(engine: sa.Engine, path: Path, actor: str) -> Message:
    sent = Outcomes.model_validate(parse_json(path.read_bytes()))
    return _answer(engine, sent.outcomes, sent.model, sent.unmatched, actor, path.parent)


def _answer(
    engine: sa.Engine,
    outcomes: Sequence[Outcome],
    model: str | None,
    unmatched: WhenUnmatched,
    actor: str,
    folder: Path,
) -> Message:
    """It is `OutcomesRecorded`, or else has the key `listing` or `unmatched`."""
    if unmatched == "list":
        listing = folder / "unmatched.csv"  # it goes when the upload's folder does
        listing.write_bytes(match_outcomes(engine, outcomes, model).unmatched_csv())
        return {"listing": str(listing)}
    try:
        answer = record_outcomes(engine, outcomes, actor, model, skip_unmatched=unmatched == "skip")
    except OutcomesRefused as refusal:
        return {"unmatched": refusal.unmatched.model_dump()}
    return answer.model_dump()


def _task(
    database_url: str,
    path: str,
    options: dict[str, Any],
    limits: dict[str, Any],
    actor: str,
    is_body: bool = False,
    model: str | None = None,
    unmatched: WhenUnmatched = "refuse",
    observed_on: str | None = None,
) -> Iterator[Message]:
    engine, file = open_database(database_url), Path(path)
    if is_body:
        yield answer_body(engine, file, actor)
        return
    day = date.fromisoformat(observed_on) if observed_on else None
    frame, warnings = read_outcomes(file, ReadOptions(**options), Limits(**limits), day)
    with engine.connect() as connection:
        names = [known.name for known in list_models(connection)]
    if "model" in frame and not frame["model"].is_in(names).any():
        frame = frame.drop("model")  # the lender's own column, such as the model of a car
    outcomes = TypeAdapter(list[Outcome]).validate_python(frame.to_dicts())
    yield _answer(engine, outcomes, model, unmatched, actor, file.parent) | {"warnings": warnings}


if __name__ == "__main__":
    perform(_task)
