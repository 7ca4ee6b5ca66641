"""The durable workflows. Any step may run twice, so each is written to be safe to repeat."""

import contextlib
import logging

import sqlalchemy as sa
from dbos import DBOS
from dbos import error as dbos_error

from riskplane.app.common.errors import DATABASE_DOWN, InternalError, Refusal, Unavailable
from riskplane.app.common.limits import Allowance
from riskplane.app.db.tables import fits, jobs
from riskplane.app.jobs.conclusion import conclude_job
from riskplane.app.jobs.queue import FIT_QUEUE, JOB_WORKFLOW
from riskplane.app.jobs.records import UNFINISHED, failure, update_fit
from riskplane.app.settings import Settings
from riskplane.app.tasks.calls import Task
from riskplane.models.catalog import CATALOG

log = logging.getLogger(__name__)

_RECOVERIES = 5  # a job that has lost this many workers is given up
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")

# These retries outlast a database outage of ten minutes.
_step = DBOS.step(
    retries_allowed=True,
    should_retry=lambda error: isinstance(error, (*DATABASE_DOWN, Unavailable)),
    max_attempts=64,
    max_interval_seconds=10,
)


def register_workflows(engine: sa.Engine, settings: Settings, worker_id: str) -> None:
    @_step
    def start(job_id: str) -> list[str]:
        return _start_job(engine, job_id)

    @_step
    def run_fit(job_id: str, algorithm: str) -> None:
        if update_fit(engine, job_id, algorithm, status="running", worker=worker_id):
            _run_fit(engine, settings, job_id, algorithm)

    @_step
    def conclude(job_id: str) -> None:
        conclude_job(engine, job_id, change_control=settings.change_control)

    @DBOS.workflow(name="fit", max_recovery_attempts=_RECOVERIES)
    def fit(job_id: str, algorithm: str) -> None:
        run_fit(job_id, algorithm)

    @DBOS.workflow(name=JOB_WORKFLOW, max_recovery_attempts=_RECOVERIES)
    def job(job_id: str) -> None:
        algorithms = start(job_id)
        members = [algorithm for algorithm in algorithms if algorithm != "blend"]
        for stage in (members, ["blend"] if "blend" in algorithms else []):
            queued = [DBOS.enqueue_workflow(FIT_QUEUE, fit, job_id, key) for key in stage]
            for handle in queued:  # a fit is cancelled only with its job, which is no error
                with contextlib.suppress(dbos_error.DBOSAwaitedWorkflowCancelledError):
                    handle.get_result(polling_interval_sec=0.2)
        conclude(job_id)


def _start_job(engine: sa.Engine, job_id: str) -> list[str]:
    with engine.begin() as connection:
        queued = jobs.update().where(jobs.c.id == job_id, jobs.c.status == "queued")
        connection.execute(queued.values(status="running"))
        own = sa.select(fits.c.algorithm).where(fits.c.job_id == job_id)
        return list(connection.scalars(own.order_by(fits.c.position)))


def _run_fit(engine: sa.Engine, settings: Settings, job_id: str, algorithm: str) -> None:
    """The task stores its own result; a failure is stored here, and fails no other fit."""
    threads = settings.threads_per_fit
    about = {"fields": {"job_id": job_id, "algorithm": algorithm}}
    log.info("Fit started", extra=about)
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
    memory = Allowance(settings.max_fit_memory_bytes, "RISKPLANE_MAX_FIT_MEMORY_BYTES")
    learner = CATALOG[algorithm].learner.partition(":")[0] if algorithm in CATALOG else ""
    with Task(
        "riskplane.app.jobs.fit_task:fit",
        engine,
        job_id,
        algorithm,
        threads,
        failure=InternalError("The fit stopped"),
        memory=memory,
        env=limits,
        preload=[f"riskplane.models.training.learners.{learner}"] if learner else [],
    ) as task:
        while not task.has_ended(within=0.5):
            if _job_has_ended(engine, job_id):
                return
        try:
            list(task.results())
        except Unavailable:
            raise
        except Refusal as refusal:
            columns = failure(str(refusal).rstrip(".") + ".", refusal.code, refusal.field)
            update_fit(engine, job_id, algorithm, status="failed", **columns)
            log.warning("Fit failed", extra=about)


def _job_has_ended(engine: sa.Engine, job_id: str) -> bool:
    with contextlib.suppress(*DATABASE_DOWN), engine.connect() as connection:
        status = connection.scalar(sa.select(jobs.c.status).where(jobs.c.id == job_id))
        return status not in UNFINISHED
    return False
