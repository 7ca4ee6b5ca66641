"""What the running totals still lack: new decisions, and changes to those that they have counted.

The totals count a decision if it is `summarised`. They count it as it was before its oldest row in
`decision_changes`, or as it is now if it has none. That stays true whenever a change commits, so
the log's writers need not take the totals' lock. The marks are per row, not a high-water `seq`, so
a decision that commits after later ones is still found.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.locks import Writes
from riskplane.app.db.tables import AMENDABLE, Row, decision_changes, decisions
from riskplane.app.monitoring.tables import PENDING

Query = sa.Select[*tuple[Any, ...]]

_CHANGES = decision_changes.c
_LAST_CHANGE = sa.select(sa.func.max(_CHANGES.seq)).scalar_subquery().label("last_change")
_OLDEST = decision_changes.alias("oldest")
_OLDEST_SEQ = sa.select(sa.func.min(_CHANGES.seq)).where(_CHANGES.decision_seq == decisions.c.seq)


def as_counted(query: Query) -> Query:
    """Turn a query of the log into one of the rows that are in the totals, as they were counted."""
    columns = (
        sa.case((_OLDEST.c.seq.is_(None), column), else_=_OLDEST.c[name]).label(name)
        if name in AMENDABLE
        else column
        for name, column in query.selected_columns.items()
    )
    with_oldest = decisions.outerjoin(_OLDEST, _OLDEST.c.seq == _OLDEST_SEQ.scalar_subquery())
    return query.with_only_columns(*columns).select_from(with_oldest).where(decisions.c.summarised)


def corrections(query: Query, **key: object) -> list[tuple[int, Query]]:
    """Return the rows to subtract from the totals (-1) and to add (+1) to make them current.

    `key` is a model, and perhaps a version. Read the totals and the rows in one snapshot.
    """
    changed = query.where(decisions.c.seq.in_(sa.select(_CHANGES.decision_seq).filter_by(**key)))
    return [
        (-1, as_counted(changed)),
        (+1, changed.where(decisions.c.summarised)),
        (+1, query.filter_by(**key).where(PENDING)),
    ]


def versions_behind(connection: sa.Connection) -> list[tuple[str, int]]:
    new = sa.select(*decisions.c["model", "version"]).where(PENDING)
    changed = sa.select(*_CHANGES["model", "version"])
    return [(row.model, row.version) for row in connection.execute(new.union(changed))]


def waiting(model: str, version: int, limit: int) -> sa.CompoundSelect[int]:
    """Select the `seq` of a version's first new and first changed decisions, `limit` of each."""
    new = sa.select(decisions.c.seq).where(PENDING).order_by(decisions.c.seq)
    changed = sa.select(_CHANGES.decision_seq).distinct().order_by(_CHANGES.decision_seq)
    firsts = (one.filter_by(model=model, version=version).limit(limit) for one in (new, changed))
    return sa.union(*(one.subquery().select() for one in firsts))


def with_last_change(query: Query) -> Query:
    """Add what `mark_counted` needs. Only the same statement can tell which changes a row shows."""
    return query.add_columns(_LAST_CHANGE)


def mark_counted(writes: Writes, rows: Sequence[Row]) -> None:
    """Plan to mark rows of `with_last_change` as counted. A change made since then still waits."""
    seqs = [row.seq for row in rows]
    writes.execute(set_summarised(True, decisions.c.seq.in_(seqs)))
    if rows and (last := rows[0].last_change):
        read = _CHANGES.decision_seq.in_(seqs), _CHANGES.seq <= last
        writes.execute(decision_changes.delete().where(*read))


def set_summarised(value: bool, *conditions: sa.ColumnElement[bool]) -> sa.Update:
    # Rows are locked in order of `seq`, as `amend` locks them, so PostgreSQL cannot deadlock.
    rows = sa.select(decisions.c.seq).where(*conditions, decisions.c.summarised != value)
    locked = rows.order_by(decisions.c.seq).with_for_update(key_share=True).correlate(None)
    return decisions.update().where(decisions.c.seq.in_(locked)).values(summarised=value)
