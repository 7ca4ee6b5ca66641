"""Taking turns to change the summaries, and the logged decisions that they count."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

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
