"""Migrated databases. Each is a copy of a template, so the migrations run once in a process."""

import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate


def migrated_sqlite(folder):
    """Return a context manager for the engine of a new `riskplane.db` in the folder."""
    file = folder / "riskplane.db"
    file.touch(mode=0o600)
    file.write_bytes(_sqlite_template())
    return opened(f"sqlite:///{file}")


def migrated_postgresql(server):
    """Return a context manager for the engine of a new database on the server."""
    return opened(server.new_database(template=_postgresql_template(server)))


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
