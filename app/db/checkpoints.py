"""SQLite's checkpoints, which copy its write-ahead log into the database.

SQLite before 3.51.3 corrupts the database if one connection restarts the log just as another
begins a checkpoint (https://sqlite.org/wal.html#the_wal_reset_bug), and most systems ship such a
version. Its automatic checkpoints take no write lock, so they are turned off. Ours run one at a
time and take the write lock.

A checkpoint that cannot get that lock goes ahead without it. So each of ours first commits one
page: a writer restarts the log only once all of it has been copied, and that page has not been.
"""

import logging
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
from filelock import BaseFileLock, FileLock

log = logging.getLogger(__name__)

_LOG_LIMIT_BYTES = 4 * 2**20
_SECONDS_BETWEEN_LOOKS = 0.05
_LOCK_WAIT_MILLISECONDS = 50  # Scoring cannot write while a checkpoint waits, so waits are brief.
_MOST_BYTES_TO_REWRITE = 100_000_000  # Scoring waits for a rewrite, about a second at this size.


def take_over_checkpoints(engine: sa.Engine) -> None:
    """Look at the log's size whenever a connection returns to the pool.

    The batcher never returns its connection, but its process polls the database twice a second.
    """
    path, next_look = _path_of(engine), 0.0

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        # A restarted log is cut back to this size, so a larger one is due for a checkpoint.
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_LIMIT_BYTES}")

    @sa.event.listens_for(engine, "checkin")
    def checkpoint_if_due(_connection: object, _record: object) -> None:
        nonlocal next_look
        if time.monotonic() < next_look:
            return
        next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        with suppress(FileNotFoundError):
            if _flush_owed(path).exists():
                if _checkpoint(path, "TRUNCATE", reader_wait_milliseconds=0):
                    _flush_owed(path).unlink()
            elif Path(f"{path}-wal").stat().st_size > _LOG_LIMIT_BYTES:
                _checkpoint(path, "FULL", reader_wait_milliseconds=0)


def flush_deleted(engine: sa.Engine) -> None:
    """Clear SQLite's file and its write-ahead log of the copies of whatever was deleted."""
    if engine.dialect.name != "sqlite":
        return
    _rewrite_if_small(engine)
    path = _path_of(engine)
    for _ in range(10):
        if _checkpoint(path, "TRUNCATE", _LOCK_WAIT_MILLISECONDS):
            return
        time.sleep(0.2)
    log.warning("Erased data stays in the write-ahead log until a long read ends or there is room")
    with suppress(OSError):  # The deletion itself is committed.
        _flush_owed(path).touch()


def maintenance_lock(path: Path) -> BaseFileLock:
    """Return the lock that a checkpoint or a migration holds. It never waits."""
    return FileLock(f"{path}.lock", blocking=False)


def _rewrite_if_small(engine: sa.Engine) -> None:
    """Drop the copies that rows left behind when they moved, which `secure_delete` cannot find."""
    used = """
        SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size
    """
    try:
        with engine.connect() as connection:
            if connection.exec_driver_sql(used).scalar_one() <= _MOST_BYTES_TO_REWRITE:
                connection.exec_driver_sql("VACUUM")
    except sa.exc.OperationalError:  # The deletion itself is committed.
        log.warning("The database was too busy or full to rewrite, so erased data may stay in it")


def _flush_owed(path: Path) -> Path:
    """Return the empty file that asks every process to go on trying to empty the log."""
    return Path(f"{path}.flush")


def _path_of(engine: sa.Engine) -> Path:
    return Path(str(engine.url.database))


def _checkpoint(
    path: Path, mode: Literal["FULL", "TRUNCATE"], reader_wait_milliseconds: int
) -> bool:
    """Return whether it finished. A busy database or a full disk only puts it off."""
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
