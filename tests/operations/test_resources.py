"""A disk that takes no more, and child processes that want too much memory or time."""

import gzip
import resource
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from riskplane.app.db.engine import url_of
from tests.support.api import open_api, refusal, score
from tests.support.loans import LABELS, SAFE, as_csv, loan_rows
from tests.support.processes import Command, Service, finished, start_job, wait_for


@pytest.fixture
def limit_files(needs):
    """Stands in for a full disk: no file of the service or its children can grow past a size."""
    needs(hasattr(psutil.Process, "rlimit"), "only Linux can limit another process")

    def limit(service, size):
        limits = (size, resource.RLIM_INFINITY)
        psutil.Process(service.process.pid).rlimit(resource.RLIMIT_FSIZE, limits)

    return limit


@contextmanager
def reading(engine):
    """While a read lasts, the write-ahead log cannot be used again, and has to grow."""
    with engine.connect() as connection:
        connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql("SELECT count(*) FROM decisions").all()
        yield


@pytest.mark.slow("process")
def test_a_full_disk_gives_503_and_is_not_ready_until_there_is_room(loans, limit_files, temporary):
    book = as_csv([SAFE] * 100_000)
    with reading(loans), Service(url_of(loans), "--no-worker") as service:
        api = service.client
        assert score(api, SAFE).status_code == 200
        limit_files(service, Path(f"{loans.url.database}-wal").stat().st_size)
        refusal(api.get("/readyz"), 503)
        refusal(score(api, SAFE), 503)
        for sent in (
            {"content": book},
            {"files": {"file": book}},
            {"content": gzip.compress(book)},  # it fits until it is unpacked
        ):
            assert "disk" in refusal(api.post("/datasets", **sent), 503)
        assert list(temporary.iterdir()) == []
        limit_files(service, resource.RLIM_INFINITY)
        assert score(api, SAFE).status_code == 200
        wait_for(lambda: api.get("/readyz").status_code == 200)


@pytest.mark.parametrize(
    "limit", [{"max_file_memory_bytes": 30 * 2**20}, {"file_timeout_seconds": 0.01}], ids=str
)
def test_a_file_that_needs_too_much_is_refused_with_the_settings_name(sqlite, limit):
    [setting] = limit
    with open_api(sqlite, **limit) as api:
        assert setting.upper() in refusal(api.post("/datasets", content=as_csv(loan_rows())), 413)
        assert api.get("/datasets").json() == {"datasets": []}


@pytest.mark.slow("process")
def test_a_fit_that_needs_too_much_memory_fails_and_says_so(sqlite):
    with (
        open_api(sqlite) as api,
        Command(url_of(sqlite), "worker", max_fit_memory_bytes=30 * 2**20),
    ):
        job_id = start_job(api, as_csv(loan_rows()), name="a", **LABELS, algorithms=["logistic"])
        job = finished(api, job_id)
    assert job["status"] == "failed"
    assert "30 MiB" in job["error"] and "RISKPLANE_MAX_FIT_MEMORY_BYTES" in job["error"]
