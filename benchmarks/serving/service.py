"""Riskplane as a lender would run it: its own commands, an API key, and SQLite for the log."""

import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.serving.peers import FOREST
from benchmarks.serving.processes import HOST, environment, free_port, running
from benchmarks.serving.routes import Server, arrow_route, as_csv, client, score_routes, succeeded
from benchmarks.taiwan import TARGET

RISKPLANE = Path(sys.executable).with_name("riskplane")
# Each model is named after the algorithm that goes live.
JOBS: dict[str, dict[str, Any]] = {
    "gbdt": {"algorithms": ["gbdt"], "params": {"gbdt": FOREST}},
    "rls_gnhsvm": {"algorithms": ["rls_gnhsvm"]},
    "blend": {},
}
_IN_ARROW = {
    "in Arrow": "model=gbdt",
    "in Arrow, a trial with no reasons": "model=gbdt&log=false&reasons=false",
}


@dataclass(frozen=True)
class Service:
    folder: Path
    address: str
    headers: dict[str, str]

    def call(self, method: str, path: str, **request: Any) -> Any:
        response = client.request(method, self.address + path, headers=self.headers, **request)
        return succeeded(response).json()

    def submit(self, name: str, table: pl.DataFrame, **options: Any) -> str:
        """Queue a job on all of the fields, as the peers have them, and return its path."""
        dataset = self.call("POST", "/datasets", content=as_csv(table))
        job = {"name": name, "dataset_id": dataset["id"], "target": TARGET, "bad_label": 1}
        return "/jobs/" + self.call("POST", "/train", json=job | {"protected": []} | options)["id"]

    def wait(
        self, job_path: str, *statuses: str, seconds: float = 3_600, pause: float = 0.5
    ) -> Any:
        """The job, once its status is none of these or the time is up."""
        deadline = time.monotonic() + seconds
        while (job := self.call("GET", job_path))["status"] in statuses:
            if time.monotonic() > deadline:
                break
            time.sleep(pause)
        if job["status"] == "failed":
            raise SystemExit(f"Training failed: {job['error']}")
        return job

    def servers(self) -> list[Server]:
        """The GBDT comes first. Approvals need no reasons, so it is also asked for them all."""
        explained, batch, _ = score_routes(self.address, "gbdt", self.headers, "?explain=true")
        gbdt, *others = (
            Server(f"Riskplane, `{model}`", *score_routes(self.address, model, self.headers))
            for model in JOBS
        )
        in_arrow = [
            Server(
                f"Riskplane, `gbdt`, {title}", None, arrow_route(self.address, query, self.headers)
            )
            for title, query in _IN_ARROW.items()
        ]
        return [
            gbdt,
            Server("Riskplane, `gbdt`, `explain=true`", explained, batch),
            *in_arrow,
            *others,
        ]


@contextmanager
def serving(folder: Path) -> Iterator[Service]:
    """One API process and no worker, on the database in the folder."""
    command = [RISKPLANE, "keys", "create", f"benchmark-{uuid.uuid4().hex[:8]}", "--role", "admin"]
    with (folder / "keys.log").open("w") as log:
        key = subprocess.check_output(command, cwd=folder, env=environment(), stderr=log, text=True)
    port = free_port()
    address = f"http://{HOST}:{port}"
    command = [RISKPLANE, "serve", "--no-worker", "--host", HOST, "--port", port]
    with running(command, folder / "api.log", f"{address}/readyz"):
        yield Service(folder, address, {"Authorization": f"Bearer {key.strip()}"})


@contextmanager
def worker(service: Service) -> Iterator[None]:
    with running([RISKPLANE, "worker"], service.folder / "worker.log"):
        yield


def train_models(table: pl.DataFrame, folder: Path) -> None:
    """Leave a database in the folder with each of the models live."""
    with serving(folder) as service, worker(service):
        paths = {model: service.submit(model, table, **options) for model, options in JOBS.items()}
        for model, path in paths.items():
            job = service.wait(path, "queued", "running")
            versions = {version["algorithm"]: version["version"] for version in job["versions"]}
            service.call("POST", f"/models/{model}/versions/{versions[model]}/promote")
