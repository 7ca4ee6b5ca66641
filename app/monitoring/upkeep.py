"""Keeping the summaries equal to the decisions that are marked `summarised`.

A mark and its summaries always change in one transaction. Marks are per row, not a high-water
`seq`, so a decision that commits after later ones is still found.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import groupby
from operator import attrgetter

import sqlalchemy as sa

from riskplane.app.db.tables import Row, decisions, versions
from riskplane.app.monitoring.pacing import ROWS_AT_A_TIME, first_batch, give_way
from riskplane.app.monitoring.summary import Summary
from riskplane.app.monitoring.tables import PENDING, summaries, turn
from riskplane.app.monitoring.tally import LOGGED, tally_by_day
from riskplane.models.evaluation.stability import Reference

_IN_INDEX_ORDER = tuple(decisions.c["model", "version", "seq"])


def catch_up(engine: sa.Engine, seconds: float = 1) -> bool:
    """Summarise new and changed decisions for about this long. True if more may be waiting."""
    deadline = time.monotonic() + seconds
    waiting = LOGGED.where(PENDING).order_by(*_IN_INDEX_ORDER)
    with engine.connect() as connection:
        if connection.execute(waiting.limit(1)).first() is None:
            return False  # an idle service writes nothing
    while True:
        with engine.begin() as connection:
            _take_turn(connection)
            started = time.monotonic()
            rows = connection.execute(waiting.limit(ROWS_AT_A_TIME)).all()
            batch = first_batch(rows)
            _move(connection, batch, summarised=True)
        if len(batch) == len(rows) < ROWS_AT_A_TIME:
            return False
        give_way(started)
        if time.monotonic() >= deadline:
            return True


def withdraw(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Take decisions out of the summaries. Call it before updating or deleting them.

    Nothing is summarised until the caller's transaction ends, so they return as it left them.
    Split many decisions with `paced_batches`.
    """
    _take_turn(connection)
    rows = connection.execute(LOGGED.where(condition, decisions.c.summarised)).all()
    _move(connection, rows, summarised=False)


def _take_turn(connection: sa.Connection) -> None:
    connection.execute(turn.update().values(taken=turn.c.taken + 1))


def _move(connection: sa.Connection, rows: Sequence[Row], *, summarised: bool) -> None:
    """Into the summaries, or out of them."""
    version_of = attrgetter("model", "version")
    for (model, version), group in groupby(sorted(rows, key=version_of), version_of):
        days = tally_by_day(_reference(connection, model, version), list(group))
        changes = days if summarised else {day: -summary for day, summary in days.items()}
        _add(connection, model, version, changes)
    if rows:
        moved = decisions.c.seq.in_([row.seq for row in rows])
        connection.execute(decisions.update().where(moved).values(summarised=summarised))


def _reference(connection: sa.Connection, model: str, version: int) -> Reference:
    query = sa.select(versions.c.report["reference"]).filter_by(model=model, version=version)
    return Reference.model_validate(connection.scalar(query))


def _add(connection: sa.Connection, model: str, version: int, days: Mapping[date, Summary]) -> None:
    if not days:
        return
    parts: dict[tuple[str, date], list[Summary]] = defaultdict(list)
    for day, summary in days.items():
        for period in ("day", day), ("month", day.replace(day=1)), ("all", date.min):
            parts[period].append(summary)
    for span in ("day", "month", "all"):
        key = {"model": model, "version": version, "span": span}
        starts = [start for its_span, start in parts if its_span == span]
        replaced = summaries.delete().filter_by(**key).where(summaries.c.start.in_(starts))
        for row in connection.execute(replaced.returning(summaries)):
            parts[span, row.start].append(Summary.from_row(row))
        totals = {start: Summary.total(parts[span, start]) for start in starts}
        # A period whose last decision has gone leaves nothing behind.
        if kept := [{**key, "start": s, **t.to_columns()} for s, t in totals.items() if t.grades]:
            connection.execute(summaries.insert(), kept)
