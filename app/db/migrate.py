"""Bring a database up to this release, once, however many processes start together."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock

from riskplane.app.errors import Conflict, Invalid
from riskplane.app.jobs.queue import migrate_queues

_ADVISORY_LOCK = int.from_bytes(b"riskplan")


def migrate(engine: sa.Engine) -> None:
    config = Config()
    location = str(files("riskplane.migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    with _alone(engine):
        with engine.begin() as connection:
            _refuse_a_newer_database(connection, config)
            if engine.dialect.name == "sqlite":
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN")  # its driver would commit each CREATE alone
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        migrate_queues(engine)


def _refuse_a_newer_database(connection: sa.Connection, config: Config) -> None:
    current = MigrationContext.configure(connection).get_current_revision()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if current is not None and current not in known:
        raise Conflict(
            f"The database is at revision {current}, which this release does not know. "
            "Upgrade Riskplane, or check RISKPLANE_DATABASE_URL."
        )


@contextmanager
def _alone(engine: sa.Engine) -> Iterator[None]:
    if engine.dialect.name == "sqlite":
        path = Path(str(engine.url.database))
        if not path.parent.is_dir():
            raise Invalid(f"The folder of the database, {path.parent}, does not exist.")
        with FileLock(f"{path}.lock"):
            if not path.exists():
                path.touch(mode=0o600)  # it will hold personal data
            yield
        return
    # Waiting in pg_advisory_lock would hold a snapshot, and deadlock with the holder's
    # CREATE INDEX CONCURRENTLY. So each try is a statement of its own.
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_ADVISORY_LOCK))):
            connection.execute(sa.select(sa.func.pg_sleep(0.1)))
        try:
            yield
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(_ADVISORY_LOCK)))
