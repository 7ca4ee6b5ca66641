"""The monitoring report on a log and on one ten times as long, and `/score` meanwhile.

    python -m benchmarks.monitoring DATA_FOLDER [--decisions 1000000] [--postgresql]

Two real servers, each with its worker, run side by side. Each scores 10,000 applicants with a
challenger in shadow. Its log is then filled with copies of those decisions, spread over two
years, and three in five of them get their outcome.
"""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
import sqlalchemy as sa

from benchmarks.serving.rounds import print_table
from benchmarks.taiwan import TARGET, read_taiwan
from riskplane.app import monitoring
from riskplane.app.db.engine import open_database
from riskplane.app.db.tables import decisions, now
from tests.support.postgres import Postgres
from tests.support.processes import Service, finished, start_job, wait_for

SCORED = 10_000
DAYS = 730
ROUNDS = 15
SECONDS_A_LOAD = 10
REPORT = "/models/loans/monitoring"
PAGE = "/ui/models/loans/monitoring"
READS = {
    "Monitoring page": PAGE,
    "Report, all time": REPORT,
    "Report, last 400 days": f"{REPORT}?since={now().date() - timedelta(400)}",
    "Health, through `/metrics`": "/metrics",
}


@dataclass(frozen=True)
class Site:
    client: httpx.Client
    decisions: int

    def call(self, method: str, path: str, **request: Any) -> httpx.Response:
        return self.client.request(method, path, **request).raise_for_status()


@contextmanager
def serving(database_url: str, size: int) -> Iterator[Site]:
    # A service prints the end of its log as it stops, which must not land among the tables.
    with (
        redirect_stdout(sys.stderr),
        Service(database_url) as service,
        redirect_stdout(sys.__stdout__),
    ):
        yield Site(service.client, size)


@contextmanager
def site_with_log(database_url: str, table: pl.DataFrame, size: int) -> Iterator[Site]:
    with serving(database_url, 0) as site:
        score_originals(site, table)
    engine = open_database(database_url)
    copy_decisions(engine, table[TARGET].head(SCORED).to_list(), size)
    while monitoring.catch_up(engine):
        pass
    engine.dispose()
    with serving(database_url, size) as site:
        if (counted := site.call("GET", REPORT).json()["decisions"]) != size:
            raise SystemExit(f"The report counts {counted:,} of {size:,} decisions")
        yield site


def score_originals(site: Site, table: pl.DataFrame) -> None:
    training = table.slice(SCORED).write_csv().encode()
    job = {"name": "loans", "target": TARGET, "bad_label": 1, "protected": []}
    finished(site.client, start_job(site.client, training, **job, algorithms=["logistic", "gbdt"]))
    site.call("POST", "/models/loans/versions/1/promote")
    site.call("PUT", "/models/loans/challenger", json={"version": 2})
    applicants = table.head(SCORED).drop(TARGET).to_dicts()
    site.call("POST", "/score/batch", json={"model": "loans", "applicants": applicants})
    wait_for(lambda: not site.call("GET", REPORT).json()["challengers"][0]["waiting"], seconds=600)


def copy_decisions(engine: sa.Engine, outcomes: list[int], size: int) -> None:
    """Replace the log with `size` copies of its decisions, oldest first."""
    with engine.begin() as connection:
        rows = connection.execute(decisions.select().order_by(decisions.c.seq)).mappings()
        originals = [
            {k: v for k, v in row.items() if k not in ("seq", "summarised")} for row in rows
        ]
        monitoring.withdraw(connection, sa.true())
        connection.execute(decisions.delete())
    first, step = now() - timedelta(DAYS), timedelta(DAYS) / size
    for start in range(0, size, SCORED):
        copies = [
            original
            | {
                "id": f"{number:032x}",
                "created_at": first + number * step,
                "defaulted": bool(outcome) if number % 5 < 3 else None,
            }
            for number, original, outcome in zip(
                range(start, size), originals, outcomes, strict=False
            )
        ]
        with engine.begin() as connection:
            connection.execute(decisions.insert(), copies)


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def compare_reads(short: Site, long: Site) -> None:
    rows = []
    for label, path in READS.items():
        rounds = [
            [milliseconds(partial(site.call, "GET", path)) for site in (short, long)]
            for _ in range(ROUNDS)
        ]
        few, many = np.median(rounds, axis=0)
        rows.append((label, f"{few:.0f}", f"{many:.0f}", f"{many / few:.2f}"))
    sizes = (f"{site.decisions:,} decisions, ms" for site in (short, long))
    print_table(f"Median of {ROUNDS} alternating requests", ("Request", *sizes, "Ratio"), rows)


def score_meanwhile(site: Site, table: pl.DataFrame) -> None:
    """One caller scores without a pause while another repeats some other request."""
    applicants = itertools.cycle(table.head(SCORED).drop(TARGET).to_dicts())
    firsts = itertools.cycle(range(0, site.decisions - 1_000, 1_000))

    def score() -> None:
        site.call("POST", "/score", json={"model": "loans", "applicant": next(applicants)})

    def post_outcomes(stride: int) -> None:
        numbers = (next(firsts) + stride * np.arange(1_000)) % site.decisions
        outcomes = [{"decision_id": f"{n:032x}", "defaulted": False} for n in numbers.tolist()]
        site.call("POST", "/outcomes", json={"outcomes": outcomes})
        time.sleep(1)

    others: dict[str, Callable[[], object]] = {
        "Nothing": partial(time.sleep, 0.1),
        "Reports, back to back": partial(site.call, "GET", REPORT),
        "Monitoring pages, back to back": partial(site.call, "GET", PAGE),
        "1,000 outcomes a second, of adjacent decisions": partial(post_outcomes, 1),
        "1,000 outcomes a second, from all the days": partial(
            post_outcomes, site.decisions // 1_000
        ),
    }
    score()
    rows = []
    for label, other in others.items():
        with ThreadPoolExecutor(1) as pool:
            background = pool.submit(repeat_timed, other)
            times = repeat_timed(score)
            background.result()
        figures = statistics.median(times), np.quantile(times, 0.99), max(times)
        rows.append((label, f"{len(times):,}", *(f"{figure:.1f}" for figure in figures)))
    print_table(
        f"`/score` for {SECONDS_A_LOAD} seconds, with {site.decisions:,} decisions logged",
        ("Also running", "Answers", "Median, ms", "p99, ms", "Slowest, ms"),
        rows,
    )


def repeat_timed(work: Callable[[], object]) -> list[float]:
    deadline, times = time.monotonic() + SECONDS_A_LOAD, []
    while time.monotonic() < deadline:
        times.append(milliseconds(work))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--decisions", type=int, default=1_000_000, help="in the longer log")
    parser.add_argument("--postgresql", action="store_true", help="start one, in place of SQLite")
    arguments = parser.parse_args()
    table = read_taiwan(arguments.data_folder)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        postgres = stack.enter_context(Postgres()) if arguments.postgresql else None
        sites = []
        for size in (arguments.decisions // 10, arguments.decisions):
            url = postgres.new_database() if postgres else f"sqlite:///{folder}/{size}.db"
            sites.append(stack.enter_context(site_with_log(url, table, size)))
        compare_reads(*sites)
        score_meanwhile(sites[-1], table)


if __name__ == "__main__":
    main()
