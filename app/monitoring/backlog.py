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

SIGN = sa.literal_column("1", sa.Integer).label("sign")
"""A row is added to the totals if its sign is 1, and subtracted if it is -1."""

LAST_CHANGE = sa.select(sa.func.max(decision_changes.c.seq)).scalar_subquery().label("last_change")
"""Select it with the rows for `mark_counted`: only that statement knows which changes they show."""

_CHANGES = decision_changes.c
_OLDEST = decision_changes.alias("oldest")
_OLDEST_SEQ = sa.select(sa.func.min(_CHANGES.seq)).where(_CHANGES.decision_seq == decisions.c.seq)


def reversals(query: Query) -> Query:
    """Turn a query of the log and `SIGN` into one that takes its rows back out of the totals."""
    columns = dict(query.selected_columns.items(), sign=(-SIGN.element).label("sign"))
    for name in columns.keys() & AMENDABLE:
        as_counted = sa.case((_OLDEST.c.seq.is_(None), columns[name]), else_=_OLDEST.c[name])
        columns[name] = as_counted.label(name)
    with_oldest = decisions.outerjoin(_OLDEST, _OLDEST.c.seq == _OLDEST_SEQ.scalar_subquery())
    counted = query.where(decisions.c.summarised)
    return counted.with_only_columns(*columns.values()).select_from(with_oldest)


def corrections(query: Query, **key: object) -> sa.CompoundSelect[*tuple[Any, ...]]:
    """Select the rows that make the totals current, each with its `SIGN`.

    `key` is a model, and perhaps a version. Read the totals and the rows in one snapshot.
    """
    changed = query.where(decisions.c.seq.in_(sa.select(_CHANGES.decision_seq).filter_by(**key)))
    new = query.filter_by(**key).where(PENDING)
    return sa.union_all(new, changed.where(decisions.c.summarised), reversals(changed))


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


def mark_counted(writes: Writes, rows: Sequence[Row]) -> None:
    """Plan to mark rows as counted. A change made since their `LAST_CHANGE` still waits."""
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
