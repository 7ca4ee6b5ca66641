"""Changing which version is live, and which one shadows it."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app import audit
from riskplane.app.db.tables import models
from riskplane.app.errors import Conflict, Forbidden
from riskplane.app.registry.versions import ModelState, get_version, load_model, lock_model

Move = Literal["promote", "rollback"]


class Promotion(BaseModel):
    action: Move
    version: int
    previous_version: int | None
    actor: str
    reason: str | None
    at: datetime


def history(connection: sa.Connection, name: str) -> list[Promotion]:
    """Oldest first. It is read from the audit trail, so the two cannot disagree."""
    events = audit.events(connection, model=name, actions=("promote", "rollback"))
    return [Promotion(**event.model_dump(), **event.details) for event in reversed(events)]


def promote(
    connection: sa.Connection,
    name: str,
    number: int,
    actor: str,
    reason: str | None = None,
    *,
    second_approver: bool = False,
) -> None:
    trainer = get_version(connection, name, number).created_by
    if second_approver and trainer == actor:
        raise Forbidden(
            f"{actor!r} trained version {number}, so someone else must promote it "
            "(RISKPLANE_REQUIRE_SECOND_APPROVER is on)."
        )
    load_model(connection, name, number)  # a damaged artifact must never go live
    model = lock_model(connection, name)
    if model.live_version != number:
        _make_live(connection, model, number, "promote", actor, reason)


def rollback(connection: sa.Connection, name: str, actor: str, reason: str | None = None) -> None:
    """Undo the latest promotion that still stands. Done again, it goes further back."""
    model = lock_model(connection, name)
    standing: list[int] = []
    for move in history(connection, name):
        standing = [*standing, move.version] if move.action == "promote" else standing[:-1]
    if len(standing) < 2:
        raise Conflict(f"Model {name!r} has no earlier live version to roll back to.")
    load_model(connection, name, standing[-2])
    _make_live(connection, model, standing[-2], "rollback", actor, reason)


def set_challenger(
    connection: sa.Connection, name: str, number: int | None, actor: str, reason: str | None = None
) -> None:
    if number is not None:
        load_model(connection, name, number)
    model = lock_model(connection, name)
    if number is not None and number == model.live_version:
        raise Conflict(f"Version {number} is live, so it cannot be its own challenger.")
    connection.execute(
        models.update().where(models.c.name == name).values(challenger_version=number)
    )
    audit.record(connection, actor, "set_challenger", model=name, reason=reason, version=number)


def _make_live(
    connection: sa.Connection,
    model: ModelState,
    number: int,
    action: Move,
    actor: str,
    reason: str | None,
) -> None:
    challenger = None if model.challenger_version == number else model.challenger_version
    connection.execute(
        models.update()
        .where(models.c.name == model.name)
        .values(live_version=number, challenger_version=challenger)
    )
    audit.record(
        connection,
        actor,
        action,
        model=model.name,
        reason=reason,
        version=number,
        previous_version=model.live_version,
    )
