"""No checkpoint may race a write, since that corrupts the SQLite that most systems ship."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.api import open_api, score
from tests.support.loans import SAFE, candidate, store_version
from tests.support.processes import wait_for

MIB = 2**20


@pytest.fixture
def path(sqlite):
    with sqlite.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE filler (content BLOB)")
    return Path(sqlite.url.database)


def fill(connection, size):
    connection.exec_driver_sql("INSERT INTO filler VALUES (zeroblob(?))", (size,))
    connection.commit()


def test_a_commit_runs_no_checkpoint_without_the_write_lock(sqlite, path):
    with sqlite.connect() as connection:
        size = path.stat().st_size
        fill(connection, 8 * MIB)
        assert path.stat().st_size == size


def test_no_checkpoint_begins_while_another_connection_writes(sqlite, path):
    with closing(sqlite3.connect(path)) as writer:
        with sqlite.connect() as connection:
            size = path.stat().st_size
            fill(connection, 8 * MIB)
            writer.execute("BEGIN IMMEDIATE")
            time.sleep(0.1)  # The next look at the log is then due.
        assert path.stat().st_size == size
        writer.rollback()

    wait_for(lambda: sqlite.connect().close() or path.stat().st_size > 8 * MIB)


def test_a_running_service_keeps_the_log_short(sqlite, path):
    store_version(sqlite, "loans", candidate(), promote=True)
    with open_api(sqlite) as api, sqlite.connect() as connection:
        fill(connection, 8 * MIB)

        def is_short():
            score(api, SAFE).raise_for_status()
            return Path(f"{path}-wal").stat().st_size <= 4 * MIB

        wait_for(is_short)
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
