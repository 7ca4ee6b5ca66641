"""Starting and cancelling jobs."""

import uuid

import sqlalchemy as sa
from pydantic import Field

from riskplane.app import audit
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Conflict, Forbidden
from riskplane.app.common.text import Label, Name, Note
from riskplane.app.datasets.store import Dataset, get_dataset, load_table, store_dataset
from riskplane.app.db.tables import fits, jobs
from riskplane.app.importing import Imported
from riskplane.app.jobs.queue import JobQueue
from riskplane.app.jobs.records import Job, claim_ending, close_fits, get_job
from riskplane.app.settings import Settings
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
    _check_promotion(settings, request, caller)
    with engine.connect() as connection:
        dataset = get_dataset(connection, request.dataset_id)
        only = None if dataset.is_small else request.columns_to_check()
        table = load_table(connection, dataset.id, only)
    return _enqueue(engine, request, dataset, check(request, table.kinds, table.frame), caller)


def store_and_submit(
    engine: sa.Engine,
    settings: Settings,
    request: TrainingRequest,
    caller: Caller,
    imported: Imported,
    file_name: str,
) -> Job:
    """The same for a table that is not stored yet. A refused request stores nothing."""
    _check_promotion(settings, request, caller)
    algorithms = check(request, imported.table.kinds, imported.table.frame)
    dataset = store_dataset(engine, imported, file_name, caller.name)
    return _enqueue(engine, request, dataset, algorithms, caller)


def _check_promotion(settings: Settings, request: TrainingRequest, caller: Caller) -> None:
    if request.promote:
        caller.require(Permission.APPROVE)
        if settings.require_second_approver:
            raise Forbidden(
                "`promote`: whoever trains a version may not put it live "
                "(RISKPLANE_REQUIRE_SECOND_APPROVER is on)."
            )


def _enqueue(
    engine: sa.Engine,
    request: TrainingRequest,
    dataset: Dataset,
    algorithms: list[str],
    caller: Caller,
) -> Job:
    job_id = uuid.uuid4().hex
    options = set(TrainingSpec.model_fields)
    with engine.begin() as connection:
        connection.execute(
            jobs.insert().values(
                id=job_id,
                model=request.name,
                dataset_id=dataset.id,
                data_hash=dataset.data_hash,
                file_sha256=dataset.file_sha256,
                spec=request.model_dump(mode="json", include=options, exclude_unset=True),
                options=request.model_dump(mode="json", include=options),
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
            dataset_id=dataset.id,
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
