"""Migrated databases. Each is a copy of a template, so the migrations run once in a process."""

import sqlite3
import tempfile
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import sqlalchemy as sa

from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate

_HEADER_BYTES = 100


class _CompiledStatements(dict):
    """A cache that engines can share. SQLAlchemy's keys begin with the engine's own dialect."""

    def get(self, key):
        return super().get(key[1:])

    def __setitem__(self, key, statement):
        super().__setitem__(key[1:], statement)


def speed_up_sqlite():
    """Let this process's SQLite engines share compiled statements, and commit without fsync.

    Every test has new engines, and fsync guards only against a loss of power. The servers and
    workers that tests start keep their own settings.
    """
    statements = _CompiledStatements()

    @sa.event.listens_for(sa.Engine, "engine_connect")
    def configure(connection):
        if connection.dialect.name == "sqlite":
            connection.execution_options(compiled_cache=statements)
            if not connection.info.get("skips_fsync"):
                connection.connection.driver_connection.execute("PRAGMA synchronous = OFF")
                connection.info["skips_fsync"] = True


def migrated_sqlite(folder):
    """Return a context manager for the engine of a new `riskplane.db` in the folder."""
    file = folder / "riskplane.db"
    file.touch(mode=0o600)
    file.write_bytes(_sqlite_template())
    return opened(f"sqlite:///{file}")


def migrated_postgresql(server):
    """Return a context manager for the engine of a new database on the server."""
    return opened(server.new_database(template=_postgresql_template(server)))


def filled_once(fill):
    """Decorate `fill(engine, api, **options)`, which stores something and returns nothing.

    It runs once for the same options and the same SQLite contents. Later calls get a copy of the
    database that it left.
    """
    snapshots = {}

    def fill_or_copy(engine, api=None, **options):
        if engine.dialect.name != "sqlite":
            fill(engine, api, **options)
            return
        with closing(engine.raw_connection()) as connection:
            # The file's header counts its changes, so it differs between a copy and the original.
            key = hash(connection.serialize()[_HEADER_BYTES:]), repr(options)
            if key in snapshots:
                snapshots[key].backup(connection.driver_connection)
            else:
                fill(engine, api, **options)
                connection.backup(snapshots.setdefault(key, sqlite3.connect(":memory:")))
        if api:
            api.app.state.runtime.scorers.refresh()

    return fill_or_copy


@contextmanager
def opened(url):
    engine = open_database(url)
    try:
        yield engine
    finally:
        engine.dispose()


@cache
def _sqlite_template():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "template.db")
        with opened(f"sqlite:///{file}") as engine:
            migrate(engine)
        assert not Path(f"{file}-wal").exists(), "a connection is open, so the file is not whole"
        return file.read_bytes()


@cache
def _postgresql_template(server):
    with opened(server.new_database()) as engine:
        migrate(engine)
        return engine.url.database
