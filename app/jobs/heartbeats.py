"""Which workers are alive, by the database's clock, since hosts' clocks may differ."""

import socket
from datetime import timedelta

import sqlalchemy as sa

from riskplane.app.db.tables import Timestamp, workers

_DATABASE_NOW = sa.func.current_timestamp(type_=Timestamp)


def beat(engine: sa.Engine, worker_id: str) -> None:
    with engine.begin() as connection:
        own = workers.update().where(workers.c.id == worker_id)
        if not connection.execute(own.values(seen_at=_DATABASE_NOW)).rowcount:
            connection.execute(
                workers.insert().values(
                    id=worker_id, host=socket.gethostname(), seen_at=_DATABASE_NOW
                )
            )


def sign_off(engine: sa.Engine, worker_id: str) -> None:
    """Let the others take over at once, without waiting for the timeout."""
    with engine.begin() as connection:
        connection.execute(workers.update().where(workers.c.id == worker_id).values(seen_at=None))


def forget(engine: sa.Engine, worker_ids: list[str]) -> None:
    with engine.begin() as connection:
        connection.execute(workers.delete().where(workers.c.id.in_(worker_ids)))


def roll_call(
    engine: sa.Engine, timeout_seconds: float, host: str | None = None
) -> dict[str, bool]:
    """Whether each known worker, or each on one host, is alive."""
    timeout = timedelta(seconds=timeout_seconds)
    query = sa.select(workers.c.id, workers.c.seen_at, _DATABASE_NOW)
    with engine.connect() as connection:
        rows = connection.execute(query.where(workers.c.host == host) if host else query)
        return {name: seen is not None and now - seen <= timeout for name, seen, now in rows}
