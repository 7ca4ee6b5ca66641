"""The worker: runs jobs, takes over those of dead workers, and keeps monitoring up to date."""

import contextlib
import logging
import os
import signal
import threading
import time
import uuid
from functools import partial
from typing import NoReturn

import sqlalchemy as sa
from dbos import DBOS

from riskplane.app import monitoring
from riskplane.app.common.errors import DATABASE_DOWN
from riskplane.app.common.observability import configure_logging
from riskplane.app.common.threads import run_periodically
from riskplane.app.db.engine import open_database, url_of
from riskplane.app.decisions.referral_events import ReferralAnnouncer
from riskplane.app.erasure.copies import finish_erasures
from riskplane.app.jobs import queue
from riskplane.app.jobs.records import fail_job, failure, unfinished_jobs
from riskplane.app.jobs.workflows import register_workflows
from riskplane.app.loans.book import recount
from riskplane.app.monitoring.alert_events import announce_alerts
from riskplane.app.scoring.challenger import score_in_shadow
from riskplane.app.scoring.scorer_cache import ScorerCache
from riskplane.app.settings import Settings
from riskplane.app.webhooks.sending import Dispatcher, prune

log = logging.getLogger(__name__)

_JOBS_AT_ONCE = 4  # a job only waits for its fits, which are what `fits_per_worker` limits
_ROLL_CALL_SECONDS = 1


def run_worker(settings: Settings) -> NoReturn:
    """Work until SIGTERM or SIGINT. The database must have been migrated."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    engine = open_database(settings.database_url)
    worker_id = uuid.uuid4().hex[:12]
    timeout = settings.worker_timeout_seconds
    queue.beat(engine, worker_id)
    pulse = run_periodically(
        "send a heartbeat", partial(queue.beat, engine, worker_id), 1, stopping
    )
    _launch(engine, settings, worker_id)
    recovery = _Recovery(engine, worker_id, timeout)
    run_periodically("recover jobs", recovery, _ROLL_CALL_SECONDS, stopping)
    run_periodically(
        "score in shadow", partial(score_in_shadow, engine, ScorerCache(engine)), 0.5, stopping
    )
    run_periodically("summarise decisions", partial(monitoring.catch_up, engine), 1, stopping)
    run_periodically("recount dated loans", partial(recount, engine), 2, stopping)
    run_periodically("finish erasures", partial(finish_erasures, engine), 3_600, stopping)
    run_periodically("announce referrals", ReferralAnnouncer(engine), 2, stopping)
    run_periodically("announce alerts", partial(announce_alerts, engine), 15, stopping)
    run_periodically("send webhooks", Dispatcher(engine, settings), 0.25, stopping)
    run_periodically("prune deliveries", partial(prune, engine), 3_600, stopping)
    log.info("Worker started", extra={"fields": {"worker": worker_id}})
    stopping.wait()
    pulse.join(5)
    with contextlib.suppress(*DATABASE_DOWN):
        queue.sign_off(engine, worker_id)
    # Unfinished workflows must stay as they are for the next worker, so nothing is unwound. The
    # fits' processes end with this one.
    os._exit(0)


def run_embedded(engine: sa.Engine, log_level: str) -> None:
    """Work as the child of a command, on that command's database."""
    configure_logging(log_level)
    run_worker(Settings(database_url=url_of(engine)))


def _launch(engine: sa.Engine, settings: Settings, worker_id: str) -> None:
    DBOS(
        config={
            "name": queue.APPLICATION,
            "system_database_url": url_of(engine),
            # DBOS retries after an outage, but would fail a workflow whose lock came late.
            "system_database_engine": open_database(url_of(engine), lock_timeout="0"),
            "use_listen_notify": False,  # no workflow waits for a message, and poolers drop them
            "application_version": queue.WORKFLOW_VERSION,
            "executor_id": worker_id,
            "serializer": queue.SERIALIZER,
            "run_migrations": False,
            "log_level": "WARNING",
        }
    )
    register_workflows(engine, settings, worker_id)
    DBOS.launch()
    for name, at_once in (
        (queue.JOB_QUEUE, _JOBS_AT_ONCE),
        (queue.FIT_QUEUE, settings.fits_per_worker),
    ):
        DBOS.register_queue(name, worker_concurrency=at_once, polling_interval_sec=0.25)


class _Recovery:
    """Hands dead workers' workflows back to the queues, and fails jobs that cannot go on."""

    def __init__(self, engine: sa.Engine, worker_id: str, timeout: float) -> None:
        self._engine = engine
        self._worker_id = worker_id
        self._timeout = timeout
        self._quiet_until = 0.0
        self._called_at = time.monotonic()

    def __call__(self) -> None:
        alive: dict[str, bool] = {}
        try:
            # List these first: a worker sends a heartbeat before it takes any workflow.
            pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
            alive = queue.roll_call(self._engine, self._timeout)
        finally:
            # DBOS sits out an outage without raising, so a late roll call is a sign of one too.
            due, self._called_at = self._called_at + _ROLL_CALL_SECONDS, time.monotonic()
            if self._called_at - due > self._timeout / 2 or not alive.get(self._worker_id):
                # After an outage every heartbeat is old. Give live workers time to send one.
                self._quiet_until = time.monotonic() + self._timeout
        if time.monotonic() >= self._quiet_until:
            self._take_over({each.executor_id for each in pending if each.executor_id}, alive)
        self._fail_abandoned_jobs()

    def _take_over(self, busy: set[str], alive: dict[str, bool]) -> None:
        """Forget a worker only once none of its work is pending: DBOS hides a failed recovery."""
        stopped = [name for name in busy if not alive.get(name)]
        if stopped and (recovered := DBOS.recover_workflows(stopped)):
            log.warning("Took over %d workflows from stopped workers", len(recovered))
        if idle := [name for name, beats in alive.items() if not beats and name not in busy]:
            queue.forget(self._engine, idle)

    def _fail_abandoned_jobs(self) -> None:
        with self._engine.connect() as connection:
            job_ids = list(unfinished_jobs(connection))
        if not job_ids:
            return
        given_up = ["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        for workflow in DBOS.list_workflows(workflow_ids=job_ids, status=given_up):
            cause = workflow.error or "its workers kept stopping"
            columns = failure(f"The job could not finish: {cause}", "internal")
            fail_job(self._engine, workflow.workflow_id, columns)
