"""Starting and cancelling jobs."""

import uuid

import sqlalchemy as sa
from pydantic import Field

from riskplane.app import audit
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.datasets.store import get_dataset, load_table
from riskplane.app.db.tables import fits, jobs
from riskplane.app.errors import Conflict, Forbidden
from riskplane.app.jobs.queue import JobQueue
from riskplane.app.jobs.records import Job, claim_ending, close_fits, get_job
from riskplane.app.settings import Settings
from riskplane.app.text import Label, Name, Note
from riskplane.models.specification import TrainingSpec, check


class TrainingRequest(TrainingSpec):
    name: Name = Field(description="The model. Each fitted algorithm becomes its next version.")
    dataset_id: Label
    promote: bool = Field(False, description="Put the recommended version live at the end.")
    reason: Note | None = Field(None, description="Kept in the audit trail.")


def submit_job(
    engine: sa.Engine, settings: Settings, request: TrainingRequest, caller: Caller
) -> Job:
    """Refuses, before anything is queued, all that can be known to fail."""
    if request.promote:
        caller.require(Permission.APPROVE)
        if settings.require_second_approver:
            raise Forbidden(
                "promote: whoever trains a version may not put it live "
                "(RISKPLANE_REQUIRE_SECOND_APPROVER is on)."
            )
    with engine.connect() as connection:
        data_hash = get_dataset(connection, request.dataset_id).data_hash
        table = load_table(connection, request.dataset_id, only=request.columns_to_check())
    algorithms = check(request, table.kinds, table.frame)
    job_id = uuid.uuid4().hex
    with engine.begin() as connection:
        connection.execute(
            jobs.insert().values(
                id=job_id,
                model=request.name,
                dataset_id=request.dataset_id,
                data_hash=data_hash,
                spec=request.model_dump(
                    mode="json", include=set(TrainingSpec.model_fields), exclude_unset=True
                ),
                promote=request.promote,
                status="queued",
                warnings=[],
                created_by=caller.name,
            )
        )
        connection.execute(
            fits.insert().values(job_id=job_id, status="queued", progress=0),
            [{"algorithm": key, "position": position} for position, key in enumerate(algorithms)],
        )
        JobQueue(engine).enqueue(connection, job_id)
        audit.record(
            connection,
            caller.name,
            "train",
            model=request.name,
            reason=request.reason,
            job_id=job_id,
            dataset_id=request.dataset_id,
        )
        return get_job(connection, job_id)


def cancel_job(engine: sa.Engine, job_id: str, caller: Caller) -> Job:
    """A cancelled job stores no version. Its fits are killed within a second."""
    with engine.begin() as connection:
        if claim_ending(connection, job_id, "cancelled"):
            close_fits(connection, job_id)
            model = get_job(connection, job_id).model
            audit.record(connection, caller.name, "cancel_job", model=model, job_id=job_id)
        job = get_job(connection, job_id)
    if job.status != "cancelled":
        raise Conflict(f"Job {job_id} has already {job.status}.")
    JobQueue(engine).cancel(job_id)
    return job
