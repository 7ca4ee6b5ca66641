"""Taking decisions out of the log: one applicant's on request, and all that are too old."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import not_
from typing import Any

import numpy as np
import sqlalchemy as sa
from dateutil.relativedelta import relativedelta
from pydantic import BaseModel, Field

from riskplane.app import audit, monitoring
from riskplane.app.common.errors import Conflict, Invalid, NotFound
from riskplane.app.datasets.members import Holder, holders_of
from riskplane.app.db.engine import flush_deleted
from riskplane.app.db.tables import Row, decisions, now

_ROWS_A_QUERY = 10_000


class Erased(BaseModel):
    erased: int
    datasets: list[Holder] = Field(
        description="Those made of the log that still hold any of them. Absent if none.",
        exclude_if=not_,
        default=[],
    )

    @property
    def what_remains(self) -> str:
        """A sentence with a space before it, or nothing."""
        names = ", ".join(f"'{one.name}' ({one.id})" for one in self.datasets)
        return names and f" Their rows remain in these data sets, until those are erased: {names}."


def with_reference(connection: sa.Connection, reference: str | None) -> Sequence[Row]:
    """The decisions that erasing a reference would take, newest first."""
    if reference is None:
        return []
    shown = decisions.c["id", "created_at", "model", "version", "decision"]
    query = sa.select(*shown).where(decisions.c.reference == reference)
    return connection.execute(query.order_by(decisions.c.seq.desc())).all()


def fingerprint(decision_ids: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(decision_ids)).encode()).hexdigest()


def erase_applicant(
    engine: sa.Engine,
    actor: str,
    *,
    reference: str | None = None,
    decision_id: str | None = None,
    reason: str | None = None,
    expected: str | None = None,
) -> Erased:
    """Erase one decision, or every decision with a reference, in any model.

    `expected` is the `fingerprint` of those that the caller saw. If it differs, none is erased.
    """
    if (reference is None) == (decision_id is None):
        raise Invalid("Give either `reference` or `decision_id`.")
    by_id = decision_id is not None
    theirs = decisions.c.id == decision_id if by_id else decisions.c.reference == reference
    with engine.begin() as connection:
        rows = _delete(connection, theirs)
        if not (ids := [row.id for row in rows]):
            raise NotFound("No decision has that " + ("id." if by_id else "reference."))
        if expected not in (None, fingerprint(ids)):
            raise Conflict(
                "Nothing was erased: the applicant's decisions have changed since they were listed."
            )
        holders = holders_of(connection, np.array([row.seq for row in rows]))
        # The trail names the decisions and not the reference, which may identify the person.
        details: dict[str, Any] = {"decision_ids": ids, **_remaining(holders)}
        audit.record(connection, actor, "erase_applicant", reason=reason, **details)
    flush_deleted(engine)
    return Erased(erased=len(ids), datasets=holders)


def retention_cutoff(months: int) -> datetime:
    return now() - relativedelta(months=months)


def count_older(engine: sa.Engine, cutoff: datetime) -> int:
    with engine.connect() as connection:
        query = sa.select(sa.func.count()).where(decisions.c.created_at < cutoff)
        return connection.execute(query).scalar_one()


def purge(engine: sa.Engine, cutoff: datetime, actor: str) -> Erased:
    """Erase every decision made before `cutoff`."""
    too_old = sa.select(decisions.c.seq).where(decisions.c.created_at < cutoff).order_by("seq")
    # Recorded first, so that a purge that is interrupted still leaves its trace.
    with engine.begin() as connection:
        due = np.fromiter(connection.scalars(too_old), np.int64)
        holders = holders_of(connection, due)
        details: dict[str, Any] = {"decisions": len(due), "before": cutoff.isoformat()}
        audit.record(connection, actor, "purge", **details, **_remaining(holders))
    for start in range(0, len(due), _ROWS_A_QUERY):
        for batch in monitoring.paced_batches(engine, due[start : start + _ROWS_A_QUERY].tolist()):
            with engine.begin() as connection:
                _delete(connection, decisions.c.seq.in_(batch))
    flush_deleted(engine)
    return Erased(erased=len(due), datasets=holders)


def _remaining(holders: Sequence[Holder]) -> dict[str, Any]:
    return {"remaining_in": [one.id for one in holders]} if holders else {}


def _delete(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> Sequence[Row]:
    """Returns those that this very transaction took, whoever else is erasing or scoring."""
    monitoring.forget(connection, condition)
    deletion = decisions.delete().where(condition).returning(decisions.c.id, decisions.c.seq)
    return connection.execute(deletion).all()
