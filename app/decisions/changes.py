"""The one way to change a logged decision.

Each change leaves the values that it replaced in `decision_changes`. So whoever keeps totals of the
log can bring them up to date later, and then deletes the changes that it has read.
"""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.locks import Lock
from riskplane.app.db.tables import AMENDABLE, decision_changes, decisions, log_lock

LOG_LOCK = Lock(log_lock)
"""It is held to change or erase decisions and their loans. Adding decisions needs no lock."""


def amend(connection: sa.Connection, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """Give decisions new values, by `seq`. Each sets the same columns, of those in `AMENDABLE`."""
    if not changes:
        return
    if fixed := set().union(*changes.values()).difference(AMENDABLE):
        raise ValueError(f"These columns of the log never change: {sorted(fixed)}")
    LOG_LOCK.take(connection)
    kept = "model", "version", *AMENDABLE
    earlier = sa.select(*decisions.c["seq", *kept]).where(decisions.c.seq.in_(changes))
    connection.execute(decision_changes.insert().from_select(["decision_seq", *kept], earlier))
    # All writers lock rows in order of `seq`, so PostgreSQL cannot deadlock.
    connection.execute(
        decisions.update().where(decisions.c.seq == sa.bindparam("target")),
        [{"target": seq, **changes[seq]} for seq in sorted(changes)],
    )
