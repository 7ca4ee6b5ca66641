"""`/score` while the same machine trains a model or reads a large upload."""

import time
from functools import partial
from statistics import median

import polars as pl

from benchmarks.serving.load import Load, Result
from benchmarks.serving.rounds import interleaved, print_table, ratio, with_range
from benchmarks.serving.routes import as_csv, score_routes
from benchmarks.serving.service import Service, worker
from benchmarks.taiwan import TARGET

CONNECTIONS = 32
UPLOAD_ROWS = 1_000_000
LONGEST_UPLOAD_SECONDS = 300
SETTLING_SECONDS = 3


def while_busy(service: Service, table: pl.DataFrame, rounds: int, seconds: int) -> int:
    """Returns the number of requests that failed. A worker runs throughout."""
    single, _, _ = score_routes(service.address, "gbdt", service.headers)
    load = Load(single, table.drop(TARGET))
    content = as_csv(table.sample(UPLOAD_ROWS, with_replacement=True, seed=0))

    def training() -> Result:
        job = service.submit("busy", table)
        service.wait(job, "queued", seconds=120)
        time.sleep(SETTLING_SECONDS)
        result = load.run(CONNECTIONS, seconds)
        if service.call("GET", job)["status"] != "running":
            raise SystemExit("The training job did not run for the whole of the load")
        service.call("POST", f"{job}/cancel")
        time.sleep(SETTLING_SECONDS)
        return result

    upload = partial(service.call, "POST", "/datasets", content=content)
    cases = {
        "Nothing": partial(load.run, CONNECTIONS, seconds),
        "The default training job": training,
        f"An upload of {UPLOAD_ROWS:,} rows, {len(content) / 2**20:.0f} MiB": partial(
            load.run, CONNECTIONS, LONGEST_UPLOAD_SECONDS, upload
        ),
    }
    with worker(service):
        time.sleep(2 * SETTLING_SECONDS)
        results = interleaved(list(cases), lambda name: cases[name](), rounds)
    delays = {name: [run.p99_ms for run in runs] for name, runs in results.items()}
    print_table(
        f"`gbdt` at {CONNECTIONS} connections, on a busy machine",
        ("Also running", "Requests/s", "p99, ms", "p99 / at rest", "Failed"),
        [
            (
                name,
                with_range([run.rate for run in runs]),
                f"{median(delays[name]):,.1f}",
                ratio(delays[name], delays["Nothing"]),
                sum(run.failures for run in runs),
            )
            for name, runs in results.items()
        ],
    )
    return sum(run.failures for runs in results.values() for run in runs)
