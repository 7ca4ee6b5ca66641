"""A first run compiles, and says so."""

import re

import pytest

from riskplane.app.db.engine import url_of
from riskplane.app.jobs.records import COMPILING, update_fit
from tests.support.jobs import queued_job, stored_dataset
from tests.support.loans import LABELS, as_csv, loan_rows
from tests.support.processes import run

NOTICE = "This first run also compiles"


def test_a_fit_that_compiles_says_so_until_it_ends(quick_api, sqlite):
    dataset = stored_dataset(sqlite, as_csv(loan_rows()))
    asked = {"dataset_id": dataset, "algorithms": ["logistic"], **LABELS}
    job_id = queued_job(quick_api, **asked)["id"]

    def shown():
        [fit] = quick_api.get(f"/jobs/{job_id}").json()["fits"]
        [attributes] = re.findall(f"<div([^>]*)>{NOTICE}", quick_api.get(f"/ui/jobs/{job_id}").text)
        return fit["status"], fit["compiling"], "hidden" not in attributes

    assert shown() == ("queued", False, False)
    update_fit(sqlite, job_id, "logistic", status=COMPILING)
    assert shown() == ("running", True, True)
    quick_api.post(f"/jobs/{job_id}/cancel")
    assert shown() == ("cancelled", False, False)


@pytest.mark.slow("process")
def test_only_the_first_training_command_compiles(sqlite, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "compiled"))
    (table := tmp_path / "loans.csv").write_bytes(as_csv(loan_rows()))
    options = "--name loans --target outcome --bad-label bad --algorithms logistic"
    runs = [run(url_of(sqlite), "train", table, *options.split()) for _ in range(2)]
    assert [(one.returncode, one.stderr.count(NOTICE)) for one in runs] == [(0, 1), (0, 0)]
