"""Background threads: periodic chores, and a parallel map that keeps its order."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

from riskplane.app.common.errors import DATABASE_DOWN, database_fault

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4


def run_periodically(
    name: str, chore: Callable[[], object], seconds: float, until: threading.Event
) -> threading.Thread:
    """Call `chore` every so many seconds in a new thread, and again at once if it returns True."""

    def loop() -> None:
        failing = False
        while not until.is_set():
            more = False
            try:
                more, failing = chore() is True, False
            except Exception as error:
                if not failing:  # One message is enough for an outage.
                    _log_failure(name, error)
                failing = True
            until.wait(0.01 if more else seconds)

    thread = threading.Thread(target=loop, name=name, daemon=True)
    thread.start()
    return thread


def _log_failure(name: str, error: Exception) -> None:
    message = f"Could not {name}; will keep trying"
    if isinstance(error, DATABASE_DOWN):
        log.warning(message, extra={"fields": {"error": database_fault(error)}})
    else:
        log.warning(message, exc_info=error)


def worked_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, in order. Threads work only a few items ahead."""
    threads = threads or min(pl.thread_pool_size(), _MOST_THREADS)
    ahead: deque[tuple[Item, Future[Result]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            ahead.append((item, pool.submit(work, item)))
            if len(ahead) > 2 * threads:
                first, result = ahead.popleft()
                yield first, result.result()
        for item, result in ahead:
            yield item, result.result()
