"""Connections to SQLite or PostgreSQL, set up so that a commit is durable."""

import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from riskplane.app.errors import Invalid

log = logging.getLogger(__name__)

_POSTGRESQL_DEFAULTS = {
    # A database that has gone away must become a quick error, not a hang.
    "connect_timeout": "5",
    "tcp_user_timeout": "10000",
    "options": "-c timezone=UTC",
}


def open_database(database_url: str) -> sa.Engine:
    url = _parse(database_url)
    engine = sa.create_engine(
        url,
        hide_parameters=True,  # they would put applicants' data into error messages
        pool_pre_ping=url.drivername != "sqlite",
        max_overflow=20,
        pool_timeout=10,
    )
    if engine.dialect.name == "sqlite":
        sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def url_of(engine: sa.Engine) -> str:
    """The URL that another process needs to reach the same database."""
    return engine.url.render_as_string(hide_password=False)


def flush_deleted(engine: sa.Engine) -> None:
    """SQLite zeroes what is deleted, but its write-ahead log keeps a copy until it is emptied."""
    if engine.dialect.name != "sqlite":
        return
    # Scoring cannot write while a checkpoint waits for readers, so each try is brief.
    with closing(sqlite3.connect(str(engine.url.database), timeout=0.05)) as connection:
        for _ in range(10):
            busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not busy:
                return
            time.sleep(0.2)
    log.warning(
        "A long read keeps erased data in the write-ahead log. Run `riskplane purge` later."
    )


def _parse(database_url: str) -> sa.URL:
    try:
        url = sa.make_url(database_url)
    except (sa.exc.ArgumentError, ValueError):
        raise Invalid("RISKPLANE_DATABASE_URL is not an SQLAlchemy URL.") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **url.query})
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return url.set(drivername="sqlite", database=str(Path(url.database).resolve()))
    raise Invalid("RISKPLANE_DATABASE_URL must name a SQLite file or a PostgreSQL database.")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # A transaction begins at its first write, and takes the write lock then. So code that reads
    # and then writes must lock first, with an UPDATE, which also locks the row on PostgreSQL.
    connection.isolation_level = "IMMEDIATE"
    connection.executescript(
        """
        PRAGMA busy_timeout = 10000;
        PRAGMA synchronous = FULL;
        PRAGMA foreign_keys = ON;
        PRAGMA secure_delete = ON;
        """
    )
