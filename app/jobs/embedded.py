"""A worker that lives and dies with the command that started it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import sqlalchemy as sa

from riskplane.app.common.errors import Unavailable
from riskplane.app.common.threads import run_periodically
from riskplane.app.tasks.calls import Task

log = logging.getLogger(__name__)


@contextmanager
def embedded_worker(engine: sa.Engine, log_level: str) -> Iterator[None]:
    """Run a worker in a child process, and restart it if it dies."""
    work, failure = "riskplane.app.jobs.worker:run_embedded", Unavailable("The worker stopped")
    start = partial(Task, work, engine, log_level, failure=failure, niceness=5, has_tasks=True)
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
