"""How long a loan is kept, and how many of the loans in an extract may have been erased.

A servicing system goes on listing a loan after its erasure. Only a count of such loans is kept,
since even a hash of the reference would confirm a guess at who was erased.
"""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from riskplane.app.db.tables import decisions, erased_counts, loans


def past_retention(cutoff: datetime) -> sa.ColumnElement[bool]:
    """Select the decisions made before `cutoff` whose loan, if any, had ended or gone by then."""
    day = cutoff.date()
    last_seen_since = (loans.c.observed_on >= day) | (loans.c.undated_at >= cutoff)
    is_kept = (loans.c.closed_on >= day) | (loans.c.closed_on.is_(None) & last_seen_since)
    kept_loan = sa.exists().where(loans.c.decision_seq == decisions.c.seq, is_kept)
    return (decisions.c.created_at < cutoff) & ~kept_loan.correlate(decisions)


def count_as_erased(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Add these decisions to the counts, before they are deleted."""
    owner = decisions.c["model", "caller"]
    counts = sa.select(*owner, sa.func.count()).where(condition).group_by(*owner)
    connection.execute(erased_counts.insert().from_select(["model", "caller", "decisions"], counts))


def erased_count(connection: sa.Connection, models: Collection[str], caller: str | None) -> int:
    """Count the erased decisions of these models, or only those that were made for `caller`."""
    query = sa.select(sa.func.sum(erased_counts.c.decisions))
    query = query.where(erased_counts.c.model.in_(models))
    return connection.scalar(query.filter_by(caller=caller) if caller else query) or 0
