"""Removing the copies of erased rows that SQLite keeps in its file and its write-ahead log.

The transaction that erases also schedules a scrub. So a scrub that is interrupted, or that a long
read holds up, stays due until some process finishes it.
"""

import logging
import subprocess
import sys
from contextlib import suppress

import sqlalchemy as sa
from filelock import FileLock

from riskplane.app.common.errors import DATABASE_DOWN
from riskplane.app.db.checkpoints import maintenance_lock, path_of, truncate_wal
from riskplane.app.db.tables import pending_scrubs

log = logging.getLogger(__name__)

NOT_COMPLETE = (
    "The erasure is not complete yet: copies may remain in the database's files, most likely "
    "because a long read such as a backup is running. The running service removes them by itself."
)

_WAIT_FOR_ANOTHER_SCRUB_SECONDS = 10


def schedule_scrub(connection: sa.Connection) -> None:
    """Record that this transaction deletes personal data."""
    if connection.dialect.name == "sqlite":
        connection.execute(pending_scrubs.insert())


def scrub(engine: sa.Engine) -> bool:
    """Scrub the files if that is due, and return whether all that was erased so far is gone."""
    if engine.dialect.name != "sqlite":
        return True
    lock = FileLock(f"{path_of(engine)}.scrub", timeout=_WAIT_FOR_ANOTHER_SCRUB_SECONDS)
    # The deletion is committed, so a busy database or a full disk only puts the scrub off.
    with suppress(OSError, *DATABASE_DOWN):
        if _last_scheduled(engine) is None:
            return True
        with lock:
            last = _last_scheduled(engine)
            if last is None:
                return True
            # The first checkpoint finds out cheaply whether a long read is in the way.
            if truncate_wal(engine) and _zero_page_gaps(engine) and truncate_wal(engine):
                with engine.begin() as connection:
                    connection.execute(pending_scrubs.delete().where(pending_scrubs.c.seq <= last))
                log.info("Erased data is gone from the database's files")
                return True
    log.warning("An erasure is not complete yet: copies may remain in the database's files")
    return False


def _last_scheduled(engine: sa.Engine) -> int | None:
    with engine.connect() as connection:
        return connection.scalar(sa.select(sa.func.max(pending_scrubs.c.seq)))


def _zero_page_gaps(engine: sa.Engine) -> bool:
    path = path_of(engine)
    program = [sys.executable, "-P", "-m", "riskplane.app.db.page_gaps"]
    result = subprocess.run(
        [*program, str(path), maintenance_lock(path).lock_file], capture_output=True, text=True
    )
    if result.returncode:
        log.warning("Could not scrub the database", extra={"fields": {"error": result.stderr}})
    return not result.returncode
