"""Taking decisions out of the log: one applicant's on request, and all that are too old."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime

import sqlalchemy as sa
from dateutil.relativedelta import relativedelta

from riskplane.app import audit, monitoring
from riskplane.app.common.errors import Conflict, Invalid, NotFound
from riskplane.app.db.engine import flush_deleted
from riskplane.app.db.tables import Row, decisions, now

_ROWS_A_QUERY = 10_000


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
) -> int:
    """Erase one decision, or every decision with a reference, in any model. Returns how many.

    `expected` is the `fingerprint` of those that the caller saw. If it differs, none is erased.
    """
    if (reference is None) == (decision_id is None):
        raise Invalid("Give either `reference` or `decision_id`.")
    by_id = decision_id is not None
    theirs = decisions.c.id == decision_id if by_id else decisions.c.reference == reference
    with engine.begin() as connection:
        ids = _delete(connection, theirs)
        if not ids:
            raise NotFound("No decision has that " + ("id." if by_id else "reference."))
        if expected not in (None, fingerprint(ids)):
            raise Conflict(
                "Nothing was erased: the applicant's decisions have changed since they were listed."
            )
        # The trail names the decisions and not the reference, which may identify the person.
        audit.record(connection, actor, "erase_applicant", reason=reason, decision_ids=ids)
    flush_deleted(engine)
    return len(ids)


def retention_cutoff(months: int) -> datetime:
    return now() - relativedelta(months=months)


def count_older(engine: sa.Engine, cutoff: datetime) -> int:
    with engine.connect() as connection:
        query = sa.select(sa.func.count()).where(decisions.c.created_at < cutoff)
        return connection.execute(query).scalar_one()


def purge(engine: sa.Engine, cutoff: datetime, actor: str) -> int:
    """Erase every decision made before `cutoff`."""
    oldest = (
        sa.select(decisions.c.seq)
        .where(decisions.c.created_at < cutoff)
        .order_by(decisions.c.seq)
        .limit(_ROWS_A_QUERY)
    )
    # Recorded first, so that a purge that is interrupted still leaves its trace.
    due = count_older(engine, cutoff)
    with engine.begin() as connection:
        audit.record(connection, actor, "purge", decisions=due, before=cutoff.isoformat())
    while True:
        with engine.connect() as connection:
            if not (due_now := connection.scalars(oldest).all()):
                break
        for batch in monitoring.paced_batches(engine, due_now):
            with engine.begin() as connection:
                _delete(connection, decisions.c.seq.in_(batch))
    flush_deleted(engine)
    return due


def _delete(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> Sequence[str]:
    """Returns the ids that this very transaction took, whoever else is erasing or scoring."""
    monitoring.withdraw(connection, condition)
    return connection.scalars(decisions.delete().where(condition).returning(decisions.c.id)).all()
