"""Bring a database up to this release, once, however many processes start together."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from dbos import DBOS
from filelock import BaseFileLock, Timeout

from riskplane.app.common.errors import Conflict, Invalid, Unavailable
from riskplane.app.db.checkpoints import maintenance_lock
from riskplane.app.db.engine import prepare_no_statements, url_of

log = logging.getLogger(__name__)

_ADVISORY_LOCK = int.from_bytes(b"riskplan")
_WAIT_MINUTES = 10


def migrate(engine: sa.Engine) -> None:
    config = Config()
    location = str(files("riskplane.migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    with _migration_lock(engine):
        with engine.begin() as connection:
            _refuse_a_newer_database(connection, config)
            if engine.dialect.name == "sqlite":
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN")  # The driver would commit each CREATE alone.
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        _migrate_queues(engine)


def _migrate_queues(engine: sa.Engine) -> None:
    if engine.dialect.name == "sqlite":
        DBOS.migrate(url_of(engine))
        return
    # DBOS takes no engine and makes its own, which only a listener on every pool can reach.
    sa.event.listen(sa.Pool, "connect", prepare_no_statements)
    try:
        DBOS.migrate(url_of(engine))
    finally:
        sa.event.remove(sa.Pool, "connect", prepare_no_statements)


def _refuse_a_newer_database(connection: sa.Connection, config: Config) -> None:
    current = MigrationContext.configure(connection).get_current_revision()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if current is not None and current not in known:
        raise Conflict(
            f"The database is at revision {current}, which this release does not know. "
            "Upgrade Riskplane, or check RISKPLANE_DATABASE_URL."
        )


@contextmanager
def _migration_lock(engine: sa.Engine) -> Iterator[None]:
    if engine.dialect.name == "sqlite":
        path = Path(str(engine.url.database))
        if not path.parent.is_dir():
            raise Invalid(f"The folder of the database, {path.parent}, does not exist.")
        lock = maintenance_lock(path)
        _wait_until(lambda: _acquired(lock))
        try:
            if not path.exists():
                path.touch(mode=0o600)  # It will hold personal data.
            yield
        finally:
            lock.release()
        return
    # The lock lasts for the transaction. Behind a pooler, a session lock would outlive us.
    # A snapshot here would deadlock with DBOS's CREATE INDEX CONCURRENTLY. So we try and do not
    # wait, and bind no parameter, since a bound statement keeps its snapshot.
    with engine.connect() as connection:
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '1h'")
        attempt = f"SELECT pg_try_advisory_xact_lock({_ADVISORY_LOCK})"
        _wait_until(lambda: connection.exec_driver_sql(attempt).scalar_one())
        yield


def _acquired(lock: BaseFileLock) -> bool:
    with suppress(Timeout):
        lock.acquire()
    return lock.is_locked


def _wait_until(has_lock: Callable[[], bool]) -> None:
    started, announced = time.monotonic(), False
    while not has_lock():
        waited = time.monotonic() - started
        if waited > 60 * _WAIT_MINUTES:
            raise Unavailable(
                f"Another process has been migrating the database for {_WAIT_MINUTES} minutes. "
                "Let it finish, or end it if it is frozen, and try again."
            )
        if waited > 2 and not announced:
            log.warning("Waiting for another process to finish migrating the database")
            announced = True
        time.sleep(0.1)
