"""`/score` while the same machine trains a model or reads a large upload."""

from functools import partial

import polars as pl

from benchmarks.serving.load import Load
from benchmarks.serving.rounds import print_table
from benchmarks.serving.routes import as_csv
from benchmarks.serving.service import Service, worker
from benchmarks.taiwan import TARGET

CONNECTIONS = 32
UPLOAD_ROWS = 1_000_000
LONGEST_UPLOAD_SECONDS = 300


def while_busy(service: Service, table: pl.DataFrame, seconds: int) -> int:
    """Returns the number of requests that failed. The load stops when the other work does."""
    load = Load(service.servers()[0].single, table.drop(TARGET))
    results = {"Nothing": load.run(CONNECTIONS, seconds)}

    with worker(service):
        job = service.submit("busy", table)
        if service.wait(job, "queued", seconds=120)["status"] != "running":
            raise SystemExit("The training job did not start")
        training = partial(service.wait, job, "running", seconds=seconds)
        results["The default training job"] = load.run(CONNECTIONS, seconds, training)
        if service.call("GET", job)["status"] == "running":
            service.call("POST", f"{job}/cancel")

    content = as_csv(table.sample(UPLOAD_ROWS, with_replacement=True, seed=0))
    upload = partial(service.call, "POST", "/datasets", content=content)
    results[f"An upload of {UPLOAD_ROWS:,} rows, {len(content) / 2**20:.0f} MiB"] = load.run(
        CONNECTIONS, LONGEST_UPLOAD_SECONDS, upload
    )

    print_table(
        f"`gbdt` at {CONNECTIONS} connections, on a busy machine",
        ("Also running", "Seconds", "Requests/s", "p99, ms", "Failed"),
        [
            (work, f"{run.seconds:.0f}", f"{run.rate:,.0f}", f"{run.p99_ms:,.1f}", run.failures)
            for work, run in results.items()
        ],
    )
    return sum(run.failures for run in results.values())
