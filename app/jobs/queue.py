"""The queues that the API and the workers share, and which workers are alive."""

import socket
from datetime import timedelta

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer

from riskplane.app.db.tables import Timestamp, workers

APPLICATION = "riskplane"
# DBOS would derive this from the source, and leave every queued job behind at an upgrade. Change
# it only when the order of a workflow's steps changes.
WORKFLOW_VERSION = "1"
JOB_QUEUE = "jobs"
FIT_QUEUE = "fits"
JOB_WORKFLOW = "job"
SERIALIZER = DBOSPortableJSONSerializer()  # DBOS would use pickle.


class JobQueue:
    def __init__(self, engine: sa.Engine) -> None:
        self._client = DBOSClient(
            system_database_engine=engine,
            serializer=SERIALIZER,
            retry_connection_errors=False,
            lazy=True,
        )

    def enqueue(self, connection: sa.Connection, job_id: str) -> None:
        """Use the caller's transaction, so that a job is both stored and queued, or neither."""
        self._client.enqueue_in_transaction(
            connection,
            {
                "workflow_name": JOB_WORKFLOW,
                "queue_name": JOB_QUEUE,
                "workflow_id": job_id,
                "app_version": WORKFLOW_VERSION,
            },
            job_id,
        )

    def cancel(self, job_id: str) -> None:
        self._client.cancel_workflow(job_id, cancel_children=True)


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
    """Return whether each known worker, or each on one host, has a recent heartbeat."""
    timeout = timedelta(seconds=timeout_seconds)
    query = sa.select(workers.c.id, workers.c.seen_at, _DATABASE_NOW)
    with engine.connect() as connection:
        rows = connection.execute(query.where(workers.c.host == host) if host else query)
        return {name: seen is not None and now - seen <= timeout for name, seen, now in rows}
