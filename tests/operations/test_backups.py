"""`riskplane backup`, and the manual's way to restore."""

import os
import subprocess
from importlib.resources import files

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from riskplane.app.db.engine import open_database, url_of
from riskplane.app.db.migrate import migrate
from tests.faults.traffic import Traffic
from tests.support.api import open_api, score
from tests.support.loans import SAFE, candidate, store_version
from tests.support.manual import block_under
from tests.support.postgres import find_programs
from tests.support.processes import Service, run

pytestmark = pytest.mark.slow("process")


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def site(request, tmp_path, monkeypatch):
    """An empty database with the manual's name, the backup's path, and the manual's restore."""
    if request.param == "SQLite":
        url, backup = f"sqlite:///{tmp_path / 'riskplane.db'}", tmp_path / "backup.db"
    else:
        postgres = request.getfixturevalue("postgres")
        postgres.administer("DROP DATABASE IF EXISTS riskplane WITH (FORCE)")
        postgres.administer("CREATE DATABASE riskplane")
        url, backup = postgres.url("riskplane"), tmp_path / "backup.dump"
        monkeypatch.setenv("PATH", str(find_programs()), prepend=os.pathsep)
        for name, value in {
            "HOST": "127.0.0.1",
            "PORT": postgres.port,
            "USER": "riskplane",
        }.items():
            monkeypatch.setenv(f"PG{name}", str(value))
    engine = open_database(url)

    def restore():
        engine.dispose()
        subprocess.run(
            block_under("guides/operations.md", request.param), shell=True, cwd=tmp_path, check=True
        )
        migrate(engine)

    yield engine, backup, restore
    engine.dispose()


def test_a_backup_under_traffic_restores_every_decision_answered_before_it(site):
    engine, backup, restore = site
    migrate(engine)
    store_version(engine, "loans", candidate(), promote=True)
    with Service(url_of(engine), "--no-worker") as service:
        with Traffic(service.url, callers=1) as traffic:
            traffic.wait_for_answers(20)
            before = traffic.answers.copy()
            made = run(url_of(engine), "backup", backup)
            assert made.returncode == 0, made.stderr
        after = score(service.client, SAFE).json()
        service.kill()  # so that SQLite's write-ahead log stays behind
    assert not traffic.refusals and len(traffic.answers) > len(before)
    assert backup.stat().st_mode & 0o777 == 0o600
    restore()
    with open_api(engine) as api:
        for answer in before:
            assert api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]
        assert api.get(f"/decisions/{after['decision_id']}").status_code == 404
        assert score(api, SAFE).json()["score"] == after["score"]


def test_an_older_backup_restores_over_an_upgraded_database_and_upgrades_again(site):
    engine, backup, restore = site
    config = Config()
    config.set_main_option("script_location", str(files("riskplane.migrations")))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        connection.exec_driver_sql("INSERT INTO workers (id, host) VALUES ('old', 'there')")
    old_tables = sa.inspect(engine).get_table_names()
    assert run(url_of(engine), "backup", backup).returncode == 0
    assert sa.inspect(engine).get_table_names() == old_tables, "the backup migrated it"
    migrate(engine)
    store_version(engine, "later", candidate())
    restore()
    assert set(sa.inspect(engine).get_table_names()) > set(old_tables)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT id FROM workers").all() == [("old",)]
        assert connection.exec_driver_sql("SELECT name FROM models").all() == []


def test_a_backup_replaces_no_file_and_is_never_of_nothing(sqlite, tmp_path):
    onto_itself = run(url_of(sqlite), "backup", sqlite.url.database)
    assert onto_itself.returncode == 1 and "exists" in onto_itself.stderr
    of_nothing = run(f"sqlite:///{tmp_path / 'absent.db'}", "backup", tmp_path / "backup.db")
    assert of_nothing.returncode == 1 and "no Riskplane database" in of_nothing.stderr
    assert not (tmp_path / "absent.db").exists() and not (tmp_path / "backup.db").exists()
