"""Everyday work on German credit, in this checkout and in another, as Markdown tables.

    python -m benchmarks.everyday DATA_FOLDER OTHER_CHECKOUT

Both checkouts run on this interpreter, each as `riskplane serve` with its default settings. Each
trains and scores once before the rounds, so that neither is timed while it compiles. A time is the
median of interleaved rounds, with their range.

Idle memory is added up over a service's processes, on Linux, before and after the work. PSS divides
a shared page among the processes that hold it, so its sum is what the machine spends. RSS counts
that page in each of them. Databases and logs are left in build/everyday.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from benchmarks.serving.environments import CHECKOUT
from benchmarks.serving.processes import HOST, environment, free_port, running
from benchmarks.serving.rounds import interleaved, print_table, ratio, with_range
from benchmarks.serving.routes import CSV, as_csv, client, succeeded
from benchmarks.serving.service import RISKPLANE, Service

WORKSPACE = CHECKOUT / "build" / "everyday"
TARGET, BAD_LABEL = "class", "bad"
LIVE_MODEL = "live"
POLL_SECONDS = 0.1  # Asking more often would take processor time from the fits.
START_SECONDS = 120
PREDICT_ONE_ROW = """
import statistics, timeit
import polars, riskplane

model, row = riskplane.load("model.zip"), polars.read_csv("applicants.csv").head(1)
model.predict_proba(row)
print(statistics.median(timeit.repeat(lambda: model.predict_proba(row), number=1, repeat=30)))
"""


@dataclass(frozen=True, eq=False)
class Checkout:
    """A checkout with its service running. Each kind of work returns its seconds."""

    settings: dict[str, str]
    service: Service
    process: psutil.Process
    table: pl.DataFrame

    def prepare(self) -> None:
        """Put the default job's recommended version live, and save it for the library."""
        version = self._train(name=LIVE_MODEL, promote=True)["recommended_version"]
        export = f"{self.service.address}/models/{LIVE_MODEL}/versions/{version}/export"
        saved = succeeded(client.get(export, params={"format": "artifact"}))
        (self.service.folder / "model.zip").write_bytes(saved.content)
        (self.service.folder / "applicants.csv").write_bytes(self._applicants)
        self.score_file()

    def upload(self) -> float:
        # Rows in a new order make a new data set, which must be stored.
        content = as_csv(self.table.sample(fraction=1, shuffle=True))
        return seconds(lambda: self.service.call("POST", "/datasets", content=content))

    def scorecard_job(self) -> float:
        return seconds(lambda: self._train(name="card", algorithms=["scorecard"]))

    def score_file(self) -> float:
        url, content = f"{self.service.address}/score/file?model={LIVE_MODEL}", self._applicants
        return seconds(lambda: succeeded(client.post(url, content=content, headers=CSV)))

    def default_job(self) -> float:
        return seconds(lambda: self._train(name="default"))

    def help(self) -> float:
        return seconds(lambda: self._run(RISKPLANE, "--help"))

    def predict_one_row(self) -> float:
        return float(self._run(sys.executable, "-c", PREDICT_ONE_ROW))

    def idle_mebibytes(self, measure: str) -> float:
        family = [self.process, *self.process.children(recursive=True)]
        return sum(getattr(one.memory_full_info(), measure) for one in family) / 2**20

    @cached_property
    def _applicants(self) -> bytes:
        return as_csv(self.table.drop(TARGET))

    @cached_property
    def _dataset_id(self) -> str:
        return self.service.call("POST", "/datasets", content=as_csv(self.table))["id"]

    def _train(self, **options: Any) -> Any:
        request = {"dataset_id": self._dataset_id, "target": TARGET, "bad_label": BAD_LABEL}
        path = "/jobs/" + self.service.call("POST", "/train", json=request | options)["id"]
        job = self.service.wait(path, "queued", "running", pause=POLL_SECONDS)
        if failed := [fit["error"] for fit in job["fits"] if fit["error"]]:
            raise SystemExit(f"A fit failed: {failed[0]}")
        return job

    def _run(self, *command: str | Path) -> bytes:
        variables = environment(self.settings)
        return subprocess.check_output(command, cwd=self.service.folder, env=variables)


WORK: dict[str, Callable[[Checkout], float]] = {
    "Upload": Checkout.upload,
    "A scorecard job": Checkout.scorecard_job,
    "`/score/file`": Checkout.score_file,
    "The default job": Checkout.default_job,
    "`riskplane --help`": Checkout.help,
    "`predict_proba` of one row": Checkout.predict_one_row,
}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@contextmanager
def started(source: Path, folder: Path, table: pl.DataFrame) -> Iterator[Checkout]:
    """Serve the checkout in `source` from an empty database in `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # Without bytecode, each new interpreter would compile its libraries, as none does in real use.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(WORKSPACE / "bytecode")}
    settings, port = {"PYTHONPATH": str(source.resolve()), **bytecode}, free_port()
    service = Service(folder, f"http://{HOST}:{port}", headers={})
    command = [RISKPLANE, "serve", "--host", HOST, "--port", port]
    log = folder / "serve.log"
    with running(command, log, f"{service.address}/readyz", settings) as process:
        deadline = time.monotonic() + START_SECONDS
        while "Worker started" not in log.read_text():
            if time.monotonic() > deadline:
                raise SystemExit(f"The worker did not start. See {log}.")
            time.sleep(POLL_SECONDS)
        yield Checkout(settings, service, psutil.Process(process.pid), table)


def compare_times(ours: Checkout, other: Checkout, rounds: int) -> Iterator[list[str]]:
    for title, work in WORK.items():
        times = interleaved([ours, other], work, rounds)
        shown = [with_range([1_000 * one for one in own], 1) for own in times.values()]
        yield [title, *shown, ratio(*times.values())]


def compare_memory(ours: Checkout, other: Checkout, when: str) -> Iterator[list[str]]:
    for measure in ("pss", "rss"):
        own, theirs = ours.idle_mebibytes(measure), other.idle_mebibytes(measure)
        yield [
            f"{measure.upper()}, {when}",
            f"{own:,.0f}",
            f"{theirs:,.0f}",
            f"{own - theirs:+,.0f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("other_checkout", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    options = parser.parse_args()
    # Python would otherwise fall back on the installed package, and compare that unnoticed.
    if not (options.other_checkout / "riskplane" / "__init__.py").is_file():
        parser.error(f"{options.other_checkout} is not a checkout of Riskplane")

    table = pl.read_csv(options.data_folder / "credit" / "german.csv")
    sides = ["This checkout", "The other"]
    with (
        started(CHECKOUT, WORKSPACE / "ours", table) as ours,
        started(options.other_checkout, WORKSPACE / "other", table) as other,
    ):
        memory = list(compare_memory(ours, other, "at the start"))
        ours.prepare()
        other.prepare()
        times = compare_times(ours, other, options.rounds)
        print_table("Milliseconds", ["Work", *sides, "Ratio"], times)
        memory += compare_memory(ours, other, "after use")
        print_table("Idle memory, in MiB", ["Measure", *sides, "Difference"], memory)


if __name__ == "__main__":
    main()
