"""Adding to the log."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Conflict
from riskplane.app.common.observability import decisions_logged
from riskplane.app.db.tables import Row, decisions

Channel = Literal["api", "batch", "file", "dashboard", "demo"]

ROWS_A_STATEMENT = 128

# No library can seed a generator of our own. A forked child must not repeat its parent's ids.
_RANDOM = random.Random()
os.register_at_fork(after_in_child=_RANDOM.seed)


@dataclass(slots=True)
class Origin:
    """Who asked, and by which way."""

    caller: str
    channel: Channel
    idempotency_key: str | None = None
    request_hash: str | None = None


class Entry(NamedTuple):
    """A new row of the table `decisions`."""

    id: str
    created_at: datetime
    model: str
    version: int
    policy_version: int
    caller: str
    channel: Channel
    reference: str | None
    idempotency_key: str | None
    request_hash: str | None
    position: int
    probability_of_default: float | None
    score: float
    grade: str
    decision: str | None
    log_odds: bytearray
    inputs: bytearray
    applicant: str
    answer: str
    challenger_version: int | None
    reasons_edition: int


_TIMES = slice(Entry._fields.index("created_at"), None, len(Entry._fields))


def new_ids(count: int) -> list[str]:
    """The time, then 80 random bits, in order: so the index grows at one end.

    They are no secret, and asking the system for the bits would let go of the interpreter.
    """
    moment = f"{time.time_ns() // 1_000_000:012x}"
    bits = _RANDOM.randbytes(10 * count).hex(" ", 10).split()
    return [moment + own for own in sorted(bits)]


def commit(engine: sa.Engine, entries: Sequence[Entry]) -> None:
    """All or none, and on disk when this returns. IntegrityError: an idempotency key is taken."""

    def write(entries: Sequence[Entry]) -> None:
        with engine.begin() as connection:
            for start in range(0, len(entries), ROWS_A_STATEMENT):
                _insert(connection, entries[start : start + ROWS_A_STATEMENT])

    _log_once(write, entries)


class QuickWriter:
    """`commit` for one thread that has at most `ROWS_A_STATEMENT` entries at a time.

    It keeps its connection, and its one statement is its own transaction: one trip to the
    database where `commit` makes four.
    """

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._connection: sa.Connection | None = None

    def commit(self, entries: Sequence[Entry]) -> None:
        _log_once(self._write, entries)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()  # never back into the pool, where transactions are expected
            connection.close()

    def _write(self, entries: Sequence[Entry]) -> None:
        if self._connection is None:
            self._connection = self._engine.connect().execution_options(
                isolation_level="AUTOCOMMIT"
            )
        try:
            _insert(self._connection, entries)
        except DATABASE_DOWN:
            self.close()
            raise


def _log_once(write: Callable[[Sequence[Entry]], None], entries: Sequence[Entry]) -> None:
    """A lost connection does not say whether it committed. Writing again is safe either way,
    since the insert passes over an id that is there.
    """
    try:
        write(entries)
    except sa.exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
        write(entries)
    for (model, decision), count in Counter((e.model, e.decision) for e in entries).items():
        decisions_logged(model, decision).inc(count)


def _insert(connection: sa.Connection, entries: Sequence[Entry]) -> None:
    """One statement for all the rows, as plain SQL.

    SQLAlchemy's handling of each value would cost more than the insert. And `executemany` lets go
    of the interpreter at every row, so under load it would queue for it again at every row.
    """
    dialect = connection.dialect
    values = list(chain.from_iterable(entries))
    values[_TIMES] = map(_time_converter(dialect), values[_TIMES])
    connection.exec_driver_sql(_statement(len(entries), dialect.paramstyle), tuple(values))


@lru_cache(maxsize=8)
def _time_converter(dialect: sa.Dialect) -> Any:
    convert = decisions.c.created_at.type.dialect_impl(dialect).bind_processor(dialect)
    assert convert is not None
    return lru_cache(maxsize=1)(convert)  # a group's rows share their time


@cache
def _statement(rows: int, paramstyle: str) -> str:
    row = "(" + ", ".join(["?" if paramstyle == "qmark" else "%s"] * len(Entry._fields)) + ")"
    columns, values = ", ".join(Entry._fields), ", ".join([row] * rows)
    return f"INSERT INTO decisions ({columns}) VALUES {values} ON CONFLICT (id) DO NOTHING"  # noqa: S608


def earlier_entries(
    engine: sa.Engine,
    origin: Origin,
    *columns: str,
    positions: range | None = None,
    limit: int | None = None,
) -> dict[int, Row]:
    """What was logged under this idempotency key, by position. Empty if the key is new."""
    if origin.idempotency_key is None:
        return {}
    query = sa.select(*decisions.c["position", "request_hash", *columns]).filter_by(
        caller=origin.caller, idempotency_key=origin.idempotency_key
    )
    if positions is not None:
        query = query.where(decisions.c.position.between(positions.start, positions.stop - 1))
    with engine.connect() as connection:
        rows = connection.execute(query.limit(limit)).all()
    if any(row.request_hash != origin.request_hash for row in rows):
        raise Conflict(
            "This Idempotency-Key was already used with a different body.",
            code="idempotency_key_reused",
        )
    return {row.position: row for row in rows}


def earlier_answers(engine: sa.Engine, origin: Origin) -> dict[int, str]:
    # At most a batch, and one more: the key of a larger file is refused by its first row.
    found = earlier_entries(engine, origin, "answer", limit=10_001)
    return {position: row.answer for position, row in found.items()}
