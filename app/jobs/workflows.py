"""The durable workflows. Any step may run twice, so each is written to be safe to repeat."""

import contextlib
import logging
from collections.abc import Iterable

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
_RESULT_POLL_SECONDS = 0.1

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
                DBOS.wake_queue(FIT_QUEUE)  # A fit has just been queued, or has made room.
                with contextlib.suppress(dbos_error.DBOSAwaitedWorkflowCancelledError):
                    handle.get_result(polling_interval_sec=_RESULT_POLL_SECONDS)
        conclude(job_id)


def _start_job(engine: sa.Engine, job_id: str) -> list[str]:
    """Return the job's algorithms, the slowest first, so that the quick ones run beside them."""
    with engine.begin() as connection:
        queued = jobs.update().where(jobs.c.id == job_id, jobs.c.status == "queued")
        connection.execute(queued.values(status="running"))
    algorithms = _algorithms_of(engine, job_id)
    return sorted(algorithms, key=lambda key: -CATALOG[key].effort if key in CATALOG else 0)


def _algorithms_of(engine: sa.Engine, job_id: str) -> list[str]:
    own = sa.select(fits.c.algorithm).where(fits.c.job_id == job_id).order_by(fits.c.position)
    with engine.connect() as connection:
        return list(connection.scalars(own))


def _run_fit(engine: sa.Engine, settings: Settings, job_id: str, algorithm: str) -> None:
    """The task stores its own result; a failure is stored here, and fails no other fit."""
    threads = settings.threads_per_fit
    about = {"fields": {"job_id": job_id, "algorithm": algorithm}}
    log.info("Fit started", extra=about)
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
    memory = Allowance(settings.max_fit_memory_bytes, "RISKPLANE_MAX_FIT_MEMORY_BYTES")
    with Task(
        "riskplane.app.jobs.fit_task:fit",
        engine,
        job_id,
        algorithm,
        threads,
        failure=InternalError("The fit stopped"),
        memory=memory,
        env=limits,
        preload=late_imports(_algorithms_of(engine, job_id)),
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


def late_imports(algorithms: Iterable[str]) -> list[str]:
    """Return the large modules that these algorithms' fits import only as they run."""
    names = []
    for one in filter(None, map(CATALOG.get, algorithms)):
        names += [f"training.learners.{one.learner}"] if one.learner else []
        names += [f"estimators.{one.estimator}"] if one.estimator else []
        names += ["training.shape_costs"] if one.keeps_shapes else []
    return sorted({f"riskplane.models.{name.partition(':')[0]}" for name in names})


def _job_has_ended(engine: sa.Engine, job_id: str) -> bool:
    with contextlib.suppress(*DATABASE_DOWN), engine.connect() as connection:
        status = connection.scalar(sa.select(jobs.c.status).where(jobs.c.id == job_id))
        return status not in UNFINISHED
    return False
