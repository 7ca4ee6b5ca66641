"""Looking up, listing and replaying logged decisions."""

import json
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.db.tables import Row, decisions
from riskplane.app.errors import NotFound
from riskplane.app.scoring.scorers import Scorers
from riskplane.app.text import Label, VersionNumber
from riskplane.models.policy import Decision

Record = dict[str, Any]
"""The answer as it was given, with its applicant, its caller and what came afterwards."""


class DecisionFilter(BaseModel):
    model: Label | None = None
    version: VersionNumber | None = None
    reference: Label | None = None
    decision: Decision | None = None
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        wanted = {
            name: getattr(self, name) for name in ("model", "version", "reference", "decision")
        }
        found = [decisions.c[name] == value for name, value in wanted.items() if value is not None]
        if self.since:
            found.append(decisions.c.created_at >= datetime.combine(self.since, time.min, UTC))
        if self.until:
            found.append(decisions.c.created_at <= datetime.combine(self.until, time.max, UTC))
        return found


class DecisionPage(BaseModel):
    decisions: list[Record]
    next: int | None = Field(description="Pass it as `before` for the next, older page.")


class Replay(BaseModel):
    identical: bool
    differences: list[str]
    original: Record
    replayed: Record


def get_decision(connection: sa.Connection, decision_id: str, caller: str | None = None) -> Record:
    """With `caller`, only a decision that was made for that caller is found."""
    return _record(_find(connection, decision_id, caller))


def list_decisions(
    connection: sa.Connection, wanted: DecisionFilter, before: int | None = None, limit: int = 50
) -> DecisionPage:
    """Newest first."""
    query = decisions.select().where(*wanted.conditions())
    if before is not None:
        query = query.where(decisions.c.seq < before)
    rows = connection.execute(query.order_by(decisions.c.seq.desc()).limit(limit + 1)).all()
    return DecisionPage(
        decisions=[_record(row) for row in rows[:limit]],
        next=rows[limit - 1].seq if len(rows) > limit else None,
    )


def pages_of_decisions(engine: sa.Engine, wanted: DecisionFilter) -> Iterator[list[Record]]:
    """Every match, newest first, with no connection held between pages."""
    before = None
    while True:
        with engine.connect() as connection:
            page = list_decisions(connection, wanted, before, limit=500)
        yield page.decisions
        if (before := page.next) is None:
            return


def replay(
    connection: sa.Connection, scorers: Scorers, decision_id: str, caller: str | None = None
) -> Replay:
    """Score the logged applicant again, with the version and the policy of that day."""
    row = _find(connection, decision_id, caller)
    original = json.loads(row.answer)
    scorer = scorers.exact(row.model, row.version, row.policy_version)
    application = scorer.accept(
        json.loads(row.applicant),
        row.reference,
        original.get("exposure"),
        original.get("loss_given_default"),
    )
    [assessment] = scorer.assess([application], explain="contributions" in original)
    replayed = assessment.answer | {"decision_id": decision_id}
    differences = [name for name, value in original.items() if replayed.get(name) != value]
    return Replay(
        identical=not differences, differences=differences, original=original, replayed=replayed
    )


def _find(connection: sa.Connection, decision_id: str, caller: str | None) -> Row:
    row = connection.execute(decisions.select().where(decisions.c.id == decision_id)).first()
    if row is None or caller not in (None, row.caller):
        raise NotFound(f"There is no decision {decision_id!r}.")
    return row


def _record(row: Row) -> Record:
    return json.loads(row.answer) | {
        "applicant": json.loads(row.applicant),
        "created_at": row.created_at.isoformat(),
        "caller": row.caller,
        "channel": row.channel,
        "defaulted": row.defaulted,
        "challenger": row.challenger_answer and json.loads(row.challenger_answer),
    }
