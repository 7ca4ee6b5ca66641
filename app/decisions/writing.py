"""Adding to the log."""

import os
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic_core import to_json

from riskplane.app.db.tables import decisions
from riskplane.app.errors import Conflict
from riskplane.app.metrics import count_decisions
from riskplane.app.scoring.scorer import Assessment, Scorer

Channel = Literal["api", "batch", "file", "dashboard", "demo"]
Entry = dict[str, Any]


@dataclass(slots=True)
class Origin:
    """Who asked, and by which way."""

    caller: str
    channel: Channel
    idempotency_key: str | None = None
    request_hash: str | None = None


def new_entry(
    scorer: Scorer, assessment: Assessment, origin: Origin, position: int, at: datetime
) -> Entry:
    """The log's row for an assessment, whose answer gets its `decision_id` here."""
    answer = assessment.answer
    # Time first, so that the index grows at one end; then 80 bits that cannot be guessed.
    answer["decision_id"] = f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"
    return {
        "id": answer["decision_id"],
        "created_at": at,
        "model": scorer.name,
        "version": scorer.version,
        "policy_version": scorer.policy_version,
        "caller": origin.caller,
        "channel": origin.channel,
        "reference": assessment.application.reference,
        "idempotency_key": origin.idempotency_key,
        "request_hash": origin.request_hash,
        "position": position,
        "probability_of_default": answer["probability_of_default"],
        "score": answer["score"],
        "grade": answer["grade"],
        "decision": answer["decision"],
        "log_odds": assessment.log_odds.tobytes(),
        "inputs": assessment.inputs.tobytes(),
        "applicant": to_json(assessment.application.applicant, inf_nan_mode="null").decode(),
        "answer": to_json(answer).decode(),
        "challenger_version": scorer.challenger_version,
    }


def commit(engine: sa.Engine, entries: list[Entry]) -> None:
    """All or none, and on disk when this returns. IntegrityError: an idempotency key is taken."""
    if entries:
        with engine.begin() as connection:
            connection.execute(decisions.insert(), entries)
    for (model, decision), number in Counter((e["model"], e["decision"]) for e in entries).items():
        count_decisions(model, decision, number)


def earlier_answers(engine: sa.Engine, origin: Origin) -> dict[int, str]:
    """What was answered under this idempotency key, by position. Empty if the key is new."""
    if origin.idempotency_key is None:
        return {}
    with engine.connect() as connection:
        rows = connection.execute(
            sa.select(decisions.c["position", "answer", "request_hash"]).where(
                decisions.c.caller == origin.caller,
                decisions.c.idempotency_key == origin.idempotency_key,
            )
        ).all()
    if any(row.request_hash != origin.request_hash for row in rows):
        raise Conflict("This Idempotency-Key was already used with a different body.")
    return {row.position: row.answer for row in rows}
