"""Locks that are held only briefly, since on SQLite every one of them holds up scoring."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

_OPTIMISTIC_TRIES = 3

Result = TypeVar("Result")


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


class LockIsHeld(Exception):
    pass


class Lock:
    """A table of one row, which counts how often it was taken. Updating the row takes the lock."""

    def __init__(self, table: sa.Table) -> None:
        self._taken = table.c.taken
        self._take = table.update().values(taken=self._taken + 1)
        free = sa.select(table.c.id).with_for_update(skip_locked=True).correlate(None)
        self._take_if_free = self._take.where(table.c.id.in_(free))

    def take(self, connection: sa.Connection) -> None:
        """Hold the lock until the transaction ends."""
        connection.execute(self._take)

    def run(
        self,
        engine: sa.Engine,
        plan: Callable[[sa.Connection, Writes], Result],
        *,
        wait: bool = True,
    ) -> Result:
        """Commit the writes of `plan`, which only reads, and may be called more than once.

        On SQLite the plan is first made without the lock, and stands if no one has taken it
        meanwhile. On PostgreSQL the lock's holder may hang: without `wait`, that raises LockIsHeld.
        """
        for _ in range(_OPTIMISTIC_TRIES if engine.dialect.name == "sqlite" else 0):
            with engine.begin() as connection:
                seen = connection.scalar(sa.select(self._taken))
                result = plan(connection, writes := Writes())
                if connection.execute(self._take.where(self._taken == seen)).rowcount:
                    writes.make(connection)
                    return result
        with engine.begin() as connection:
            if not connection.execute(self._take if wait else self._take_if_free).rowcount:
                raise LockIsHeld
            result = plan(connection, writes := Writes())
            writes.make(connection)
        return result


def give_way(started: float) -> None:
    """Rest for as long as the work took. Writers poll for the lock, and would miss a short gap."""
    time.sleep(min(time.monotonic() - started, 0.5))
