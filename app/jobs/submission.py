"""Starting and cancelling jobs."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from riskplane.app import audit
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Conflict, Forbidden, NotFound
from riskplane.app.common.request_values import Label, Name, Note, VersionNumber
from riskplane.app.datasets.members import labelling_definition
from riskplane.app.datasets.store import Dataset, get_dataset, load_table, store_dataset
from riskplane.app.db.tables import fits, jobs
from riskplane.app.ingest.upload import ProfiledTable
from riskplane.app.jobs.preview import Preview, preview_of, preview_roles
from riskplane.app.jobs.queue import JobQueue
from riskplane.app.jobs.records import Job, end_job, get_job
from riskplane.app.registry.job_kinds import JOB_KINDS, JobKindName
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import as_trained, get_version
from riskplane.app.settings import Settings
from riskplane.models.parsing.spelling import category_key
from riskplane.models.parsing.table import Table
from riskplane.models.policy import PointsScale
from riskplane.models.roles.derived import sources_of, with_derived
from riskplane.models.sampling.lifetimes import check_months
from riskplane.models.specification import TrainingSpec, check, check_reject_columns


class TrainingRequest(TrainingSpec):
    name: Name = Field(description="The model. Each fitted algorithm becomes its next version.")
    dataset_id: Label
    parent: VersionNumber | None = Field(
        None, description="An earlier version of the model, which the new ones are compared with."
    )
    promote: bool = Field(False, description="Put the recommended version live at the end.")
    reason: Note | None = Field(None, description="Why you do this. The audit trail keeps it.")


def submit_job(
    engine: sa.Engine, settings: Settings, request: TrainingRequest, caller: Caller
) -> Job:
    """Queue a training job, or refuse a request that is bound to fail."""
    check_promotion(settings, caller, wanted=request.promote)
    with engine.connect() as connection:
        dataset = get_dataset(connection, request.dataset_id)
        sources = sources_of(request, load_table(connection, dataset.id, ()))
        only = None if dataset.is_small else [*request.columns_to_check(), *sources]
        table = load_table(connection, dataset.id, only)
    algorithms = _check(engine, request, table, partial(preview_roles, engine, dataset.id))
    return _enqueue(engine, request, dataset, algorithms, caller)


def store_and_submit(
    engine: sa.Engine,
    settings: Settings,
    request: TrainingRequest,
    caller: Caller,
    imported: ProfiledTable,
    file_name: str,
) -> Job:
    """Store a table and queue a training job on it. A refused request stores nothing."""
    check_promotion(settings, caller, wanted=request.promote)
    algorithms = _check(engine, request, imported.table, partial(preview_of, imported.table))
    dataset = store_dataset(engine, imported, file_name, caller.name)
    return _enqueue(engine, request, dataset, algorithms, caller)


def _check(
    engine: sa.Engine, request: TrainingRequest, table: Table, preview: Callable[..., Preview]
) -> list[str]:
    """Refuse a request that is bound to fail, and return its algorithms."""
    if request.parent is not None:
        with engine.connect() as connection:
            get_version(connection, request.name, request.parent)
    table = with_derived(table, request)
    if request.lifetime:
        check_months(request.lifetime.columns, table.spellings)
    algorithms = check(request, table.kinds, table.frame, table.sources, table.notes)
    # These options can be checked only once the values have shown which columns are scored.
    if request.bins or request.derived or request.rejects:
        asked = preview(request).asked
        if request.rejects:
            with engine.connect() as connection:
                rejects = get_dataset(connection, request.rejects.dataset_id)
            check_reject_columns(asked, [column.name for column in rejects.columns])
    return algorithms


def check_promotion(settings: Settings, caller: Caller, *, wanted: bool) -> None:
    if wanted:
        caller.require(Permission.APPROVE)
        if settings.change_control:
            raise Forbidden(
                "`promote`: under change control, a version is proposed once it exists, and goes "
                "live when someone else approves it.",
                field="promote",
            )
        if settings.require_second_approver:
            raise Forbidden(
                "`promote`: whoever trains a version may not put it live "
                "(RISKPLANE_REQUIRE_SECOND_APPROVER is on).",
                field="promote",
            )


def _enqueue(
    engine: sa.Engine,
    request: TrainingRequest,
    dataset: Dataset,
    algorithms: list[str],
    caller: Caller,
) -> Job:
    kind: JobKindName = "training"
    with engine.connect() as connection:
        if request.parent is not None and request.bins:
            parent = as_trained(connection, get_version(connection, request.name, request.parent))
            card = parent.report.scorecard
            if card and card.statistics and parent.learned_from(dataset.id, dataset.data_hash):
                kind, request = "bin_edit", _with_parents_definition(request, parent.spec)
                if card.whole_points and "whole_points" not in request.model_fields_set:
                    request = request.model_copy(update={"whole_points": card.whole_points})
        if request.whole_points:
            request = _with_stated_scale(connection, request)
        if labelled := labelling_definition(connection, dataset, request.target, request.lifetime):
            request = request.defined_as(labelled)
    options = set(TrainingSpec.model_fields)
    return enqueue(
        engine,
        kind,
        algorithms,
        caller,
        {"reason": request.reason, "dataset_id": dataset.id},
        model=request.name,
        dataset_id=dataset.id,
        data_hash=dataset.data_hash,
        file_sha256=dataset.file_sha256,
        spec=request.model_dump(mode="json", include=options, exclude_unset=True),
        options=request.model_dump(mode="json", include=options),
        parent=request.parent,
        promote=request.promote,
    )


def _with_stated_scale(connection: sa.Connection, request: TrainingRequest) -> TrainingRequest:
    """Spell out the scale of whole points, so that a later policy cannot change the job."""
    scale = request.whole_points_scale or PointsScale()
    if request.whole_points is True:
        with suppress(NotFound):  # The job may be the model's first.
            scale = get_policy(connection, request.name).policy.scale
    return request.model_copy(update={"whole_points": PointsScale(**scale.model_dump())})


def _with_parents_definition(request: TrainingRequest, given: dict[str, Any]) -> TrainingRequest:
    """An edit that states no definition of default keeps its parent's, if it has that outcome."""
    if "definition" in request.model_fields_set or not given.get("definition"):
        return request
    parent = TrainingSpec(**given)
    if _outcome(parent) != _outcome(request):
        return request
    return request.model_copy(update={"definition": parent.definition})


def _outcome(spec: TrainingSpec) -> tuple[str, set[str]]:
    labels = spec.bad_label if isinstance(spec.bad_label, list) else [spec.bad_label]
    return spec.target, {category_key(label) for label in labels if label is not None}


def enqueue(
    engine: sa.Engine,
    kind: JobKindName,
    algorithms: list[str],
    caller: Caller,
    audited: dict[str, Any],
    model_file: bytes | None = None,
    **job: Any,
) -> Job:
    """Store and queue a job of any kind.

    `audited` goes into the audit trail, and `job` has the columns of `jobs` that say what to do.
    """
    job_id = uuid.uuid4().hex
    with engine.begin() as connection:
        queued = {"id": job_id, "status": "queued", "warnings": [], "created_by": caller.name}
        connection.execute(jobs.insert().values(queued | job | {"kind": kind}))
        connection.execute(
            fits.insert().values(job_id=job_id, status="queued", progress=0, model_file=model_file),
            [{"algorithm": key, "position": position} for position, key in enumerate(algorithms)],
        )
        JobQueue(engine).enqueue(connection, job_id)
        action = JOB_KINDS[kind].audit_action
        audit.record(connection, caller.name, action, model=job["model"], job_id=job_id, **audited)
        return get_job(connection, job_id)


def cancel_job(engine: sa.Engine, job_id: str, caller: Caller) -> Job:
    """A cancelled job stores no version. Its fits are killed within a second."""
    with engine.begin() as connection:
        if end_job(connection, job_id, "cancelled"):
            model = get_job(connection, job_id).model
            audit.record(connection, caller.name, "cancel_job", model=model, job_id=job_id)
        job = get_job(connection, job_id)
    if job.status != "cancelled":
        raise Conflict(f"Job {job_id} has already {job.status}.")
    JobQueue(engine).cancel(job_id)
    return job
