"""SQLite's checkpoints, which copy its write-ahead log into the database.

SQLite before 3.51.3 corrupts the database if one connection restarts the log just as another
begins a checkpoint (https://sqlite.org/wal.html#the_wal_reset_bug), and most systems ship such a
version. Its automatic checkpoints take no write lock, so they are turned off. Ours run one at a
time and take the write lock.

A checkpoint that cannot get that lock goes ahead without it. So each of ours first commits one
page: a writer restarts the log only once all of it has been copied, and that page has not been.
"""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
from filelock import BaseFileLock, FileLock

_LOG_LIMIT_BYTES = 4 * 2**20
_SECONDS_BETWEEN_CHECKS = 0.05
_LOCK_WAIT_MILLISECONDS = 50  # Scoring cannot write while a checkpoint waits, so waits are brief.


def take_over_checkpoints(engine: sa.Engine) -> None:
    """Turn automatic checkpoints off, and run one if due whenever a connection is returned.

    The batcher never returns its connection, but its process polls the database twice a second.
    """
    path, next_check = path_of(engine), 0.0

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        # A restarted log is cut back to this size, so a larger one is due for a checkpoint.
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_LIMIT_BYTES}")

    @sa.event.listens_for(engine, "checkin")
    def checkpoint_if_due(_connection: object, _record: object) -> None:
        nonlocal next_check
        if time.monotonic() < next_check:
            return
        next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        with suppress(FileNotFoundError):
            if Path(f"{path}-wal").stat().st_size > _LOG_LIMIT_BYTES:
                _checkpoint(path, "FULL", reader_wait_milliseconds=0)


def truncate_wal(engine: sa.Engine) -> bool:
    """Empty the write-ahead log, and return whether readers let that happen within two seconds."""
    for _ in range(10):
        if _checkpoint(path_of(engine), "TRUNCATE", _LOCK_WAIT_MILLISECONDS):
            return True
        time.sleep(0.2)
    return False


def maintenance_lock(path: Path) -> BaseFileLock:
    """Return the lock that a checkpoint or a migration holds. It never waits."""
    return FileLock(f"{path}.lock", blocking=False)


def path_of(engine: sa.Engine) -> Path:
    return Path(str(engine.url.database))


def _checkpoint(
    path: Path, mode: Literal["FULL", "TRUNCATE"], reader_wait_milliseconds: int
) -> bool:
    """Run a checkpoint, and return whether it finished. A busy database or full disk defers it."""
    with (
        suppress(OSError, sqlite3.OperationalError),
        maintenance_lock(path),
        closing(sqlite3.connect(path)) as connection,
    ):
        connection.executescript(
            f"""
            PRAGMA busy_timeout = {_LOCK_WAIT_MILLISECONDS};
            PRAGMA wal_autocheckpoint = 0;
            PRAGMA journal_size_limit = {_LOG_LIMIT_BYTES};
            PRAGMA checkpoint_fullfsync = ON;
            PRAGMA synchronous = NORMAL;  -- The page below need not be durable, but the copy must.
            PRAGMA user_version = 0;  -- This commits one page, and changes nothing.
            PRAGMA busy_timeout = {reader_wait_milliseconds};
            """
        )
        is_busy, _, _ = connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        return not is_busy
    return False
