"""What the API and the workers must agree on about DBOS."""

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer

APPLICATION = "riskplane"
# DBOS would derive this from the source, and leave every queued job behind at an upgrade. Change
# it only when the order of a workflow's steps changes.
WORKFLOW_VERSION = "1"
JOB_QUEUE = "jobs"
FIT_QUEUE = "fits"
JOB_WORKFLOW = "job"
SERIALIZER = DBOSPortableJSONSerializer()  # its default is pickle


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
