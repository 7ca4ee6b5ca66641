"""Real workers and their fits, killed."""

from contextlib import ExitStack, closing, suppress

import psutil
import psycopg
import pytest

from riskplane.app.db.engine import open_database, url_of
from riskplane.app.db.migrate import migrate
from tests.support.api import open_api
from tests.support.loans import LABELS, as_csv, loan_rows
from tests.support.postgres import Postgres
from tests.support.processes import Command, finished, is_gone, start_job, wait_for

pytestmark = pytest.mark.slow("process")


def worker(engine):
    return Command(url_of(engine), "worker", fits_per_worker=1, worker_timeout_seconds=5)


def queue(api, *algorithms):
    return start_job(api, as_csv(loan_rows()), name="loans", **LABELS, algorithms=algorithms)


def running_fit(command):
    def find():
        for process in command.descendants():
            with suppress(psutil.Error):
                if "riskplane.app.jobs.fit_task" in process.cmdline():
                    return process
        return None

    return wait_for(find)


def algorithms_of(api):
    return [version["algorithm"] for version in api.get("/models/loans").json()["versions"]]


def test_another_worker_finishes_the_job_of_one_that_was_killed(engine):
    with open_api(engine) as api:
        job_id = queue(api, "logistic", "scorecard")
        with worker(engine) as first:
            fit = running_fit(first)
            first.kill()
        wait_for(lambda: is_gone(fit))
        assert api.get(f"/jobs/{job_id}").json()["progress"] == 0, "the fit outlived its worker"
        with worker(engine):
            job = finished(api, job_id)
        assert (job["status"], algorithms_of(api)) == ("succeeded", ["logistic", "scorecard"])


def test_a_killed_fit_fails_alone_and_a_cancelled_one_is_stopped(engine):
    with open_api(engine) as api, worker(engine) as only:
        job_id = queue(api, "logistic", "scorecard")
        running_fit(only).kill()
        job = finished(api, job_id)
        [failed] = [fit for fit in job["fits"] if fit["status"] == "failed"]
        assert (job["status"], len(job["versions"])) == ("succeeded", 1)
        assert "memory" in failed["error"]
        assert f"{failed['algorithm']} failed: {failed['error']}" in job["warnings"]

        job_id = queue(api, "gbdt", "logistic")
        fit = running_fit(only)
        fit.suspend()  # so that it cannot end by itself
        api.post(f"/jobs/{job_id}/cancel")
        wait_for(lambda: is_gone(fit))
        job = api.get(f"/jobs/{job_id}").json()
        assert {job["status"], *(fit["status"] for fit in job["fits"])} == {"cancelled"}
        assert len(algorithms_of(api)) == 1


def test_a_jobs_fits_spread_over_workers_and_outlast_a_database_crash(postgres):
    with Postgres() as own, ExitStack() as running:
        engine = open_database(url := own.new_database())
        running.callback(engine.dispose)
        migrate(engine)
        api = running.enter_context(open_api(engine))
        job_id = queue(api, "logistic", "scorecard")
        # The fits wait here for their data until the crash, so neither can end unseen.
        gate = running.enter_context(closing(psycopg.connect(url)))
        gate.execute("LOCK TABLE dataset_pieces")
        workers = [running.enter_context(worker(engine)) for _ in range(2)]
        for each in workers:
            each.expect("Worker started")
        fits = [running_fit(each) for each in workers]
        own.crash()
        wait_for(lambda: all(map(is_gone, fits)))
        own.start()
        job = finished(api, job_id)
        assert (job["status"], algorithms_of(api)) == ("succeeded", ["logistic", "scorecard"])
