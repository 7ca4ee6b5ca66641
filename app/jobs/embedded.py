"""A worker that lives and dies with the command that started it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import sqlalchemy as sa

from riskplane.app.common.tasks import Task
from riskplane.app.common.threads import run_periodically
from riskplane.app.db.engine import url_of

log = logging.getLogger(__name__)


@contextmanager
def embedded_worker(engine: sa.Engine, log_level: str) -> Iterator[None]:
    """Run a worker in a child process, and restart it if it dies."""
    orders, env = {"log_level": log_level}, {"RISKPLANE_DATABASE_URL": url_of(engine)}
    start = partial(Task, "riskplane.app.jobs.worker", orders, env, niceness=5)
    stopping = threading.Event()
    with ExitStack() as running:
        task = running.enter_context(start())

        def revive() -> None:
            nonlocal task
            if task.has_ended(within=0):
                log.warning("The worker stopped; starting another")
                running.close()
                task = running.enter_context(start())

        watcher = run_periodically("keep the worker running", revive, 2, stopping)
        try:
            yield
        finally:
            stopping.set()
            watcher.join()
            task.stop(within=6)
