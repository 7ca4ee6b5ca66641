"""What the service assumes of SQLite and PostgreSQL, and what it does when they will not write."""

import sqlite3

import pytest
import sqlalchemy as sa
from filelock import FileLock

from riskplane.app.common.errors import DATABASE_DOWN, Invalid
from riskplane.app.db.engine import open_database, url_of
from tests.support.api import open_api, refusal, score
from tests.support.loans import LABELS, SAFE, as_csv, candidate, loan_rows, store_version
from tests.support.processes import Command, finished, start_job, wait_for


def with_settings(engine, **settings):
    options = " ".join(f"-c {name}={value}" for name, value in settings.items())
    url = engine.url.update_query_dict({"options": options})
    return open_database(url.render_as_string(hide_password=False))


def test_an_old_sqlite_is_refused_by_its_version(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(Invalid, match=r"SQLite 3\.35 or later.*3\.34\.1"):
        open_database(f"sqlite:///{tmp_path / 'riskplane.db'}")


def test_sqlite_is_asked_to_flush_the_drives_cache(sqlite):
    with sqlite.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


@pytest.mark.slow("process")
def test_a_command_that_waits_for_a_migration_says_so(sqlite):
    with (
        FileLock(f"{sqlite.url.database}.lock") as lock,
        Command(url_of(sqlite), "migrate") as late,
    ):
        wait_for(lambda: "Waiting for another process" in late.output, 60)
        lock.release()
        assert late.process.wait(60) == 0


def test_postgresql_has_limits_on_waiting_and_the_operators_own_stand(postgresql):
    def limits(engine):
        names = ("lock_timeout", "idle_in_transaction_session_timeout")
        with engine.connect() as connection:
            return [connection.scalar(sa.select(sa.func.current_setting(name))) for name in names]

    assert limits(postgresql) == ["10s", "1min"]
    assert limits(with_settings(postgresql, lock_timeout="2s")) == ["2s", "1min"]


def test_a_session_that_was_ended_for_idling_counts_as_an_outage(postgresql):
    impatient = with_settings(postgresql, idle_in_transaction_session_timeout=50)
    with impatient.connect() as idler, postgresql.connect() as other:
        idler.execute(sa.select(sa.func.pg_advisory_xact_lock(1)))
        other.execute(sa.select(sa.func.pg_advisory_xact_lock(1)))  # granted once that is ended
        with pytest.raises(DATABASE_DOWN):
            idler.execute(sa.select(1))


def test_a_lock_that_is_held_too_long_gives_503(postgresql):
    store_version(postgresql, "loans", candidate(), promote=True)
    with open_api(with_settings(postgresql, lock_timeout=200)) as api:
        with postgresql.begin() as holder:
            holder.exec_driver_sql("LOCK TABLE decisions")
            refusal(score(api, SAFE), 503)
        assert score(api, SAFE).status_code == 200


def test_a_read_only_postgresql_gives_503_and_is_not_ready_until_it_writes(postgres, postgresql):
    store_version(postgresql, "loans", candidate(), promote=True)
    read_only = f"ALTER DATABASE {postgresql.url.database} SET default_transaction_read_only"
    postgres.administer(f"{read_only} = on")
    with open_api(postgresql) as api:
        for answer in (
            api.get("/readyz"),
            score(api, SAFE),
            api.post("/score/batch", json={"model": "loans", "applicants": [SAFE]}),
            api.patch("/models/loans/policy", json={"cost_ratio": 3}),
            api.post("/datasets", content=as_csv(loan_rows(50))),
        ):
            refusal(answer, 503)
        assert api.get("/models").status_code == api.get("/metrics").status_code == 200
        postgres.administer(f"{read_only} = off")
        wait_for(lambda: api.get("/readyz").status_code == 200, 30)  # an old session fails once
        assert score(api, SAFE).status_code == 200


def test_a_dead_workers_job_is_finished_although_taking_it_over_failed_at_first(postgresql):
    with open_api(postgresql) as api:
        job_id = start_job(api, as_csv(loan_rows()), name="a", **LABELS, algorithms=["logistic"])
        with postgresql.begin() as connection:  # as a worker that died at once would leave it
            connection.exec_driver_sql("INSERT INTO workers (id, host) VALUES ('dead', 'there')")
            connection.exec_driver_sql(
                "UPDATE dbos.workflow_status SET status = 'PENDING', executor_id = 'dead'"
            )
        impatient = url_of(with_settings(postgresql, lock_timeout=200))
        with postgresql.connect() as holder, Command(impatient, "worker") as worker:
            holder.exec_driver_sql("SELECT 1 FROM dbos.workflow_status FOR UPDATE")
            wait_for(lambda: worker.output.count("when recovering workflow") >= 2, 50)
            holder.rollback()
            assert finished(api, job_id)["status"] == "succeeded"
            assert not holder.exec_driver_sql("SELECT 1 FROM workers WHERE id = 'dead'").all()
