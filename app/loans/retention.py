"""How long a loan is kept, and how an extract's row is recognised once its loan has been erased."""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa

from riskplane.app.db.tables import decisions, erased_keys, loans

_KEYS_A_QUERY = 1_000

Key = str | tuple[str | None, str | None]
"""What an outcome names: a decision's id, or a model and a reference."""


def past_retention(cutoff: datetime) -> sa.ColumnElement[bool]:
    """Select the decisions made before `cutoff` whose loan, if any, had ended or gone by then."""
    day = cutoff.date()
    last_seen_since = (loans.c.observed_on >= day) | (loans.c.undated_at >= cutoff)
    is_kept = (loans.c.closed_on >= day) | (loans.c.closed_on.is_(None) & last_seen_since)
    kept_loan = sa.exists().where(loans.c.decision_seq == decisions.c.seq, is_kept)
    return (decisions.c.created_at < cutoff) & ~kept_loan.correlate(decisions)


def remember_erased(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Keep digests of these decisions' keys, since a servicing system will go on listing them."""
    query = sa.select(*decisions.c["id", "model", "reference", "caller"]).where(condition)
    digests = [
        {"digest": _digest(key), "caller": row.caller}
        for row in connection.execute(query).all()
        for key in (row.id, row.reference and (row.model, row.reference))
        if key
    ]
    if digests:
        connection.execute(erased_keys.insert(), digests)


def erased_among(connection: sa.Connection, keys: Iterable[Key], caller: str | None) -> set[Key]:
    """With `caller`, only the keys of decisions that were made for that caller are recognised."""
    by_digest = {_digest(key): key for key in keys}
    query, digests = sa.select(erased_keys.c.digest), list(by_digest)
    if caller:
        query = query.filter_by(caller=caller)
    batches = (digests[at : at + _KEYS_A_QUERY] for at in range(0, len(digests), _KEYS_A_QUERY))
    return {
        by_digest[digest]
        for batch in batches
        for digest in connection.scalars(query.where(erased_keys.c.digest.in_(batch)))
    }


def _digest(key: Key) -> int:
    """Take the first 64 bits of a SHA-256. They are stored, so the formula must not change."""
    return int.from_bytes(hashlib.sha256(json.dumps(key).encode()).digest()[:8], signed=True)
