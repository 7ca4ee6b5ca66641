"""What the API and the workers must agree on about DBOS."""

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer

from riskplane.app.db.engine import prepare_no_statements, url_of

APPLICATION = "riskplane"
# DBOS would derive this from the source, and leave every queued job behind at an upgrade. Change
# it only when the order of a workflow's steps changes.
WORKFLOW_VERSION = "1"
JOB_QUEUE = "jobs"
FIT_QUEUE = "fits"
JOB_WORKFLOW = "job"
SERIALIZER = DBOSPortableJSONSerializer()  # its default is pickle


def migrate_queues(engine: sa.Engine) -> None:
    if engine.dialect.name == "sqlite":
        DBOS.migrate(url_of(engine))
        return
    # It takes no engine and makes its own, which only a listener on every pool can reach.
    sa.event.listen(sa.Pool, "connect", prepare_no_statements)
    try:
        DBOS.migrate(url_of(engine))
    finally:
        sa.event.remove(sa.Pool, "connect", prepare_no_statements)


class JobQueue:
    def __init__(self, engine: sa.Engine) -> None:
        self._client = DBOSClient(
            system_database_engine=engine,
            serializer=SERIALIZER,
            retry_connection_errors=False,
            lazy=True,
        )

    def enqueue(self, connection: sa.Connection, job_id: str) -> None:
        """In the caller's transaction, so a job is both stored and queued, or neither."""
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
