"""Adding to the log."""

import random
import time
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, Literal

import sqlalchemy as sa
from pydantic_core import to_json

from riskplane.app.db.tables import decisions
from riskplane.app.errors import DATABASE_DOWN, Conflict
from riskplane.app.metrics import decisions_logged
from riskplane.app.scoring.scorer import Assessment, Scorer

Channel = Literal["api", "batch", "file", "dashboard", "demo"]
Entry = dict[str, Any]

ROWS_A_STATEMENT = 128
_RANDOM = random.Random()  # its own, which no library can seed


@dataclass(slots=True)
class Origin:
    """Who asked, and by which way."""

    caller: str
    channel: Channel
    idempotency_key: str | None = None
    request_hash: str | None = None


def new_entry(
    scorer: Scorer, assessment: Assessment, origin: Origin, position: int, at: datetime
) -> Entry:
    """The log's row for an assessment, whose answer gets its `decision_id` here."""
    answer = assessment.answer
    # Time first, so that the index grows at one end; then 80 random bits. They are no secret,
    # and asking the system for them would let go of the interpreter.
    answer["decision_id"] = f"{time.time_ns() // 1_000_000:012x}{_RANDOM.getrandbits(80):020x}"
    return {
        "id": answer["decision_id"],
        "created_at": at,
        "model": scorer.name,
        "version": scorer.version,
        "policy_version": scorer.policy_version,
        "caller": origin.caller,
        "channel": origin.channel,
        "reference": assessment.application.reference,
        "idempotency_key": origin.idempotency_key,
        "request_hash": origin.request_hash,
        "position": position,
        "probability_of_default": answer["probability_of_default"],
        "score": answer["score"],
        "grade": answer["grade"],
        "decision": answer["decision"],
        "log_odds": assessment.log_odds.tobytes(),
        "inputs": assessment.inputs.tobytes(),
        "applicant": to_json(assessment.application.applicant, inf_nan_mode="null").decode(),
        "answer": to_json(answer).decode(),
        "challenger_version": scorer.challenger_version,
    }


def commit(engine: sa.Engine, entries: list[Entry]) -> None:
    """All or none, and on disk when this returns. IntegrityError: an idempotency key is taken."""
    with engine.begin() as connection:
        for start in range(0, len(entries), ROWS_A_STATEMENT):
            _insert(connection, entries[start : start + ROWS_A_STATEMENT])
    _count(entries)


class QuickWriter:
    """`commit` for one thread that has at most `ROWS_A_STATEMENT` entries at a time.

    It keeps its connection, and its one statement is its own transaction: one trip to the
    database where `commit` makes four.
    """

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._connection: sa.Connection | None = None

    def commit(self, entries: list[Entry]) -> None:
        try:
            self._write(entries)
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
            self._write(entries)  # the database may have restarted while this sat idle
        _count(entries)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()  # never back into the pool, where transactions are expected
            connection.close()

    def _write(self, entries: list[Entry]) -> None:
        if self._connection is None:
            self._connection = self._engine.connect().execution_options(
                isolation_level="AUTOCOMMIT"
            )
        try:
            _insert(self._connection, entries)
        except DATABASE_DOWN:
            self.close()
            raise


def _count(entries: list[Entry]) -> None:
    for entry in entries:
        decisions_logged(entry["model"], entry["decision"]).inc()


def _insert(connection: sa.Connection, entries: list[Entry]) -> None:
    """One statement for all the rows, as plain SQL.

    SQLAlchemy's handling of each value would cost more than the insert. And `executemany` lets go
    of the interpreter at every row, so under load it would queue for it again at every row.
    """
    dialect = connection.dialect
    columns = tuple(entries[0])
    values: list[Any] = []
    for entry in entries:
        values += entry.values()
    times = slice(columns.index("created_at"), None, len(columns))
    values[times] = map(_time_converter(dialect), values[times])
    statement = _statement(columns, len(entries), dialect.paramstyle)
    connection.exec_driver_sql(statement, tuple(values))


@lru_cache(maxsize=8)
def _time_converter(dialect: sa.Dialect) -> Any:
    convert = decisions.c.created_at.type.dialect_impl(dialect).bind_processor(dialect)
    assert convert is not None
    return lru_cache(maxsize=1)(convert)  # a group's rows share their time


@cache
def _statement(columns: tuple[str, ...], rows: int, paramstyle: str) -> str:
    row = "(" + ", ".join(["?" if paramstyle == "qmark" else "%s"] * len(columns)) + ")"
    return f"INSERT INTO decisions ({', '.join(columns)}) VALUES {', '.join([row] * rows)}"  # noqa: S608


def earlier_answers(engine: sa.Engine, origin: Origin) -> dict[int, str]:
    """What was answered under this idempotency key, by position. Empty if the key is new."""
    if origin.idempotency_key is None:
        return {}
    with engine.connect() as connection:
        rows = connection.execute(
            sa.select(*decisions.c["position", "answer", "request_hash"]).where(
                decisions.c.caller == origin.caller,
                decisions.c.idempotency_key == origin.idempotency_key,
            )
        ).all()
    if any(row.request_hash != origin.request_hash for row in rows):
        raise Conflict("This Idempotency-Key was already used with a different body.")
    return {row.position: row.answer for row in rows}
