"""Periodic chores, in the background of a process."""

import logging
import threading
from collections.abc import Callable

from riskplane.app.common.errors import DATABASE_DOWN, database_fault

log = logging.getLogger(__name__)


def run_periodically(
    name: str, chore: Callable[[], object], seconds: float, until: threading.Event
) -> threading.Thread:
    """Run `chore` in a thread of its own. If it returns True it has more to do, and goes on."""

    def loop() -> None:
        failing = False
        while not until.is_set():
            more = False
            try:
                more, failing = chore() is True, False
            except Exception as error:
                if not failing:  # once an outage is enough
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
