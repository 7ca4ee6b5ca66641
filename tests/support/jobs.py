"""Jobs that are asked for over HTTP, and carried out in this process as a worker would."""

import tempfile
from pathlib import Path

from riskplane.app.common.limits import Limits
from riskplane.app.datasets.store import store_dataset
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.app.jobs import fit_task
from riskplane.app.jobs.conclusion import conclude_job
from tests.support.databases import filled_once


def stored_dataset(engine, content, name="loans"):
    """Its id."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "loans.csv").write_bytes(content)
        return store_dataset(engine, read_table(file, ReadOptions(), Limits()), name, "local").id


def queued_job(api, **body):
    response = api.post("/train", json={"name": "loans"} | body)
    assert response.status_code == 202, response.text
    return response.json()


def finished_job(api, engine, **body):
    return run_job(api, engine, queued_job(api, **body)["id"])


@filled_once
def train_once(engine, api, content, **body):
    """Store a file and train on it. Tests that begin with the same job share its result."""
    finished_job(api, engine, dataset_id=stored_dataset(engine, content), **body)


def run_job(api, engine, job_id):
    """Run a queued job's fits, conclude it, and return it as the API then shows it."""
    for fit in api.get(f"/jobs/{job_id}").json()["fits"]:
        fit_task.fit(engine, job_id, fit["algorithm"], threads=1)
    conclude_job(engine, job_id)
    return api.get(f"/jobs/{job_id}").json()
