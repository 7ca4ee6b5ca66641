"""The lock on the running totals, held in short spells so that scoring hardly waits."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from riskplane.app.db.tables import Row, decisions
from riskplane.app.monitoring.tables import turn

_TRIES = 3
_TAKE = turn.update().values(taken=turn.c.taken + 1)
_TAKE_IF_FREE = _TAKE.where(
    turn.c.id.in_(sa.select(turn.c.id).with_for_update(skip_locked=True).correlate(None))
)

Planned = TypeVar("Planned")


class Writes:
    """Changes that have been worked out, and are still to be made."""

    def __init__(self) -> None:
        self._steps: list[Callable[[sa.Connection], object]] = []

    def execute(
        self, statement: sa.Executable, rows: Sequence[dict[str, Any]] | None = None
    ) -> None:
        if rows is None or rows:
            self.call(lambda connection: connection.execute(statement, rows))

    def call(self, step: Callable[[sa.Connection], object]) -> None:
        self._steps.append(step)

    def make(self, connection: sa.Connection) -> None:
        for step in self._steps:
            step(connection)


class TurnIsTaken(Exception):
    pass


def take_turn(connection: sa.Connection) -> None:
    """It lasts until the transaction ends."""
    connection.execute(_TAKE)


def in_turn(
    engine: sa.Engine, plan: Callable[[sa.Connection, Writes], Planned], *, wait: bool = True
) -> Planned:
    """Make the writes of `plan`, which only reads, and may be called more than once.

    On SQLite the turn is the very lock that scoring needs. So the plan is first made without it,
    and stands if no one has had a turn meanwhile. On PostgreSQL the turn's holder may hang:
    without `wait`, that raises TurnIsTaken.
    """
    for _ in range(_TRIES if engine.dialect.name == "sqlite" else 0):
        with engine.begin() as connection:
            seen = connection.scalar(sa.select(turn.c.taken))
            planned = plan(connection, writes := Writes())
            if connection.execute(_TAKE.where(turn.c.taken == seen)).rowcount:
                writes.make(connection)
                return planned
    with engine.begin() as connection:
        if not connection.execute(_TAKE if wait else _TAKE_IF_FREE).rowcount:
            raise TurnIsTaken
        planned = plan(connection, writes := Writes())
        writes.make(connection)
    return planned


ROWS_AT_A_TIME = 500
DAYS_AT_A_TIME = 8  # each day is a summary to rewrite


def paced_batches(engine: sa.Engine, seqs: Sequence[int]) -> Iterator[list[int]]:
    """These decisions, in batches that are quick to `withdraw`, with a pause between them.

    Give each batch a transaction of its own. A decision that is no longer logged is left out.
    """
    query = sa.select(*decisions.c["seq", "version", "model", "created_at"]).order_by("seq")
    ordered, started = sorted(seqs), time.monotonic()
    for start in range(0, len(ordered), ROWS_AT_A_TIME):
        wanted = decisions.c.seq.in_(ordered[start : start + ROWS_AT_A_TIME])
        with engine.connect() as connection:
            rows = connection.execute(query.where(wanted)).all()
        while batch := first_batch(rows):
            give_way(started)
            started = time.monotonic()
            yield [row.seq for row in batch]
            rows = rows[len(batch) :]


def first_batch(rows: Sequence[Row]) -> Sequence[Row]:
    """As many of the first rows as touch only a few summaries."""
    days = set()
    for position, row in enumerate(rows):
        days.add((row.model, row.version, row.created_at.date()))
        if len(days) > DAYS_AT_A_TIME:
            return rows[:position]
    return rows


def give_way(started: float) -> None:
    """Rest for as long as the work took. Writers poll for the lock, and would miss a short gap."""
    time.sleep(min(time.monotonic() - started, 0.5))
