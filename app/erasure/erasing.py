"""Taking decisions out of the log: one applicant's on request, and all that are too old."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import not_

import numpy as np
import sqlalchemy as sa
from dateutil.relativedelta import relativedelta
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.common.errors import Conflict, Invalid, NotFound
from riskplane.app.db.scrubbing import NOT_COMPLETE, schedule_scrub, scrub
from riskplane.app.db.tables import LATEST_DECISION, Row, decisions, erased_counts, loans, now
from riskplane.app.decisions.changes import LOG_LOCK
from riskplane.app.erasure.copies import ChangedDataset, erase_copies
from riskplane.app.loans.book import forget_loans
from riskplane.app.monitoring.aggregation import paced_batches, subtract

_MAY_BE_IN_AN_EXTRACT = LATEST_DECISION.is_distinct_from("decline") | sa.exists().where(
    loans.c.decision_seq == decisions.c.seq
)


class Erased(BaseModel):
    erased: int
    changed_datasets: list[ChangedDataset] = Field(
        description="The data sets of the log that lost rows. Absent if none.",
        exclude_if=not_,
        default=[],
    )
    complete: bool = Field(
        description="False if copies may remain in SQLite's files, which the service then removes "
        "by itself. Absent if true.",
        exclude_if=bool,
        default=True,
    )

    @property
    def remarks(self) -> str:
        """Return the sentences that follow the count, each with a space before it."""
        names = ", ".join(f"'{one.name}'" for one in self.changed_datasets)
        changed = names and f" Their rows were taken out of these data sets: {names}."
        return changed if self.complete else f"{changed} {NOT_COMPLETE}"


def with_reference(connection: sa.Connection, reference: str | None) -> Sequence[Row]:
    """Return the decisions that erasing a reference would delete, newest first."""
    if reference is None:
        return []
    shown = decisions.c["id", "created_at", "model", "version", "decision"]
    query = sa.select(*shown).where(_known_as(reference))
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
        raise Invalid("Give either `reference` or `decision_id`.", field="reference")
    by_id = decision_id is not None
    theirs = decisions.c.id == decision_id if by_id else _known_as(reference)
    with engine.begin() as connection:
        if ids := _delete(connection, theirs):
            if expected not in (None, fingerprint(ids)):
                raise Conflict(
                    "Nothing was erased: the applicant's decisions have changed since they were "
                    "listed.",
                    code="stale",
                )
            # The trail names the decisions and not the reference, which may identify the person.
            audit.record(connection, actor, "erase_applicant", reason=reason, decision_ids=ids)
    # This comes before the refusal, so that asking again finishes an interrupted erasure.
    erased = _finish(engine, actor, len(ids))
    if not ids:
        raise NotFound("No decision has that " + ("id." if by_id else "reference."))
    return erased


def retention_cutoff(months: int) -> datetime:
    return now() - relativedelta(months=months)


def count_older(engine: sa.Engine, cutoff: datetime) -> int:
    with engine.connect() as connection:
        query = sa.select(sa.func.count()).select_from(decisions).where(_past_retention(cutoff))
        return connection.execute(query).scalar_one()


def purge(engine: sa.Engine, cutoff: datetime, actor: str) -> Erased:
    """Erase the decisions made before `cutoff`, but for those whose loan went on after it."""
    too_old = sa.select(decisions.c.seq).where(_past_retention(cutoff)).order_by("seq")
    # Recorded first, so that a purge that is interrupted still leaves its trace.
    with engine.begin() as connection:
        due = np.fromiter(connection.scalars(too_old), np.int64)
        audit.record(connection, actor, "purge", decisions=len(due), before=cutoff.isoformat())
    for batch in paced_batches(engine, due):
        with engine.begin() as connection:
            # An extract may have arrived since they were chosen.
            _delete(connection, decisions.c.seq.in_(batch) & _past_retention(cutoff), is_purge=True)
    return _finish(engine, actor, len(due))


def _past_retention(cutoff: datetime) -> sa.ColumnElement[bool]:
    """Select the decisions made before `cutoff` whose loan, if any, had ended or gone by then."""
    day = cutoff.date()
    last_seen_since = (loans.c.observed_on >= day) | (loans.c.undated_at >= cutoff)
    is_kept = (loans.c.closed_on >= day) | (loans.c.closed_on.is_(None) & last_seen_since)
    kept_loan = sa.exists().where(loans.c.decision_seq == decisions.c.seq, is_kept)
    return (decisions.c.created_at < cutoff) & ~kept_loan.correlate(decisions)


def _finish(engine: sa.Engine, actor: str, count: int) -> Erased:
    changed = erase_copies(engine, actor)
    return Erased(erased=count, changed_datasets=changed, complete=scrub(engine))


def _known_as(reference: str | None) -> sa.ColumnElement[bool]:
    return (decisions.c.reference == reference) | (decisions.c.applicants_reference == reference)


def _delete(
    connection: sa.Connection, condition: sa.ColumnElement[bool], *, is_purge: bool = False
) -> Sequence[str]:
    """Return the ids that this transaction deleted, even while others erase or score."""
    LOG_LOCK.take(connection)
    subtract(connection, condition)
    forget_loans(connection, condition, is_purge=is_purge)
    # A servicing system goes on listing an erased loan. Only a count of such loans is kept, since
    # even a hash of the reference would confirm a guess at who was erased.
    owner = decisions.c["model", "caller"]
    counts = sa.select(*owner, sa.func.count()).where(condition).group_by(*owner)
    counts = counts.where(_MAY_BE_IN_AN_EXTRACT) if is_purge else counts
    connection.execute(erased_counts.insert().from_select(["model", "caller", "decisions"], counts))
    ids = connection.scalars(decisions.delete().where(condition).returning(decisions.c.id)).all()
    if ids:
        schedule_scrub(connection)
    return ids
