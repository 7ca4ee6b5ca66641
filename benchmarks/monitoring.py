"""The monitoring pages on a log and on one ten times as long, and `/score` during outcomes.

    python -m benchmarks.monitoring DATA_FOLDER [--decisions 1000000] [--postgresql]

Two real servers, each with its worker, run side by side. Each scores 10,000 applicants under a
strategy, with a challenger in shadow. Its log is then filled with copies of those decisions, spread
over two years. Three in ten became dated loans, with a performance window of 12 months.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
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
from riskplane.app.loans.book import recount
from riskplane.app.loans.outcomes import Outcome
from riskplane.app.loans.recording import record_outcomes
from riskplane.app.monitoring.aggregation import subtract
from tests.support.postgres import Postgres
from tests.support.processes import Service, finished, start_job, wait_for

SCORED = 10_000
DAYS = 730
ROUNDS = 15
SECONDS_AT_REST = 10
BOOKED_IN_TEN = 3
TODAY = now().date()
REPORT = "/models/loans/monitoring"
PAGES = "/ui/models/loans"
READS = {
    "Monitoring page": f"{PAGES}/monitoring",
    "Vintages page": f"{PAGES}/vintages",
    "Segments page, by dealer": f"{PAGES}/segments?by=dealer",
    "Fairness page": f"{PAGES}/fairness",
    "Periodic review": "/models/loans/periodic-review",
    "Decisions page": "/ui/decisions?model=loans",
    "Reviews page": "/ui/reviews?model=loans",
    "Report, last 400 days": f"{REPORT}?since={TODAY - timedelta(400)}",
    "Health, through `/metrics`": "/metrics",
}
POLICY = {
    "performance_window_months": 12,
    "inputs": {"dealer": "category"},
    "rules": [{"code": "K1", "when": "PAY_0 > 2", "decision": "decline", "text": "Arrears"}],
    "segments": [{"name": "Small limits", "when": "LIMIT_BAL < 50000"}],
    "terms": [{"when": "model.pd < 0.1", "set": {"apr": "0.08"}}, {"set": {"apr": "0.14"}}],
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
    copy_decisions(engine, size)
    book = servicing_extract(table, size, TODAY - timedelta(92)).iter_rows(named=True)
    record_outcomes(engine, [Outcome(**loan) for loan in book], "benchmark")
    while recount(engine) or monitoring.catch_up(engine):
        pass
    engine.dispose()
    with serving(database_url, size) as site:
        if (counted := site.call("GET", REPORT).json()["decisions"]) != size:
            raise SystemExit(f"The report counts {counted:,} of {size:,} decisions")
        yield site


def score_originals(site: Site, table: pl.DataFrame) -> None:
    training = table.slice(SCORED).write_csv().encode()
    job = {"name": "loans", "target": TARGET, "bad_label": 1}
    finished(site.client, start_job(site.client, training, **job, algorithms=["logistic", "gbdt"]))
    site.call("POST", "/models/loans/versions/1/promote")
    site.call("PATCH", "/models/loans/policy", json=POLICY)
    site.call("PUT", "/models/loans/challenger", json={"version": 2})
    site.call("POST", "/score/batch", json={"model": "loans", "applicants": applicants(table)})
    wait_for(lambda: not site.call("GET", REPORT).json()["challengers"][0]["waiting"], seconds=600)


def applicants(table: pl.DataFrame) -> list[dict[str, Any]]:
    dealer = pl.format("dealer {}", pl.int_range(SCORED) % 41)
    return table.head(SCORED).drop(TARGET).with_columns(dealer=dealer).to_dicts()


def decided_at(number: int, size: int) -> datetime:
    return (
        datetime.combine(TODAY - timedelta(DAYS), datetime.min.time(), UTC)
        + timedelta(DAYS) * number / size
    )


def servicing_extract(table: pl.DataFrame, size: int, observed_on: date) -> pl.DataFrame:
    """Every loan booked by that day. One that goes bad does so 60 to 539 days after booking."""
    is_bad, loans = table[TARGET].head(SCORED).to_list(), []
    for number in range(size):
        if (
            number % 10 < BOOKED_IN_TEN
            and (booked := decided_at(number, size).date()) <= observed_on
        ):
            goes_bad = booked + timedelta(60 + number * 7_919 % 480)
            defaulted = goes_bad if is_bad[number % SCORED] and goes_bad <= observed_on else None
            loans.append((f"{number:032x}", booked, observed_on, defaulted))
    days = dict.fromkeys(("booked_on", "observed_on", "defaulted_on"), pl.Date)
    return pl.DataFrame(loans, {"decision_id": pl.String} | days, orient="row")


def copy_decisions(engine: sa.Engine, size: int) -> None:
    """Replace the log with `size` copies of its decisions, oldest first."""
    with engine.begin() as connection:
        rows = connection.execute(decisions.select().order_by(decisions.c.seq)).mappings()
        originals = [
            {k: v for k, v in row.items() if k not in ("seq", "summarised")} for row in rows
        ]
        subtract(connection, sa.true())
        connection.execute(decisions.delete())
    for start in range(0, size, SCORED):
        copies = [
            original | {"id": f"{number:032x}", "created_at": decided_at(number, size)}
            for number, original in zip(range(start, size), originals, strict=False)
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
    """One caller scores without a pause: at rest, during some outcomes, and at rest again."""
    waiting = itertools.cycle(applicants(table))

    def score() -> None:
        site.call("POST", "/score", json={"model": "loans", "applicant": next(waiting)})

    def during(work: Callable[[], object]) -> list[float]:
        with ThreadPoolExecutor(1) as pool:
            background, times = pool.submit(work), []
            while not background.done():
                times.append(milliseconds(score))
            background.result()
        return times

    def post_undated(numbers: Sequence[int], at_a_time: int) -> None:
        for start in range(0, len(numbers), at_a_time):
            some = numbers[start : start + at_a_time]
            outcomes = [{"decision_id": f"{n:032x}", "defaulted": n % 7 == 0} for n in some]
            site.call("POST", "/outcomes", json={"outcomes": outcomes}, timeout=3_600)

    extract = servicing_extract(table, site.decisions, TODAY - timedelta(61))
    file = extract.write_csv().encode()
    undated = [n for n in range(site.decisions) if n % 10 >= BOOKED_IN_TEN]
    month, scattered = undated[: len(undated) // 24], undated[len(undated) // 24 :: 60]
    cases = {
        f"A month's file of all {extract.height:,} dated loans": partial(
            site.call, "POST", "/outcomes/file", content=file, timeout=3_600
        ),
        f"{len(month):,} undated outcomes of one month, 500 a request": partial(
            post_undated, month, 500
        ),
        f"{len(scattered):,} undated outcomes from all the days, in one request": partial(
            post_undated, scattered, 100_000
        ),
    }
    score()
    rows, rest = [], partial(time.sleep, SECONDS_AT_REST)
    for label, work in cases.items():
        before, busy, after = during(rest), during(work), during(rest)
        p99, at_rest = np.quantile(busy, 0.99), np.quantile(before + after, 0.99)
        figures = sum(busy) / 1000, at_rest, p99, p99 / at_rest, max(busy)
        rows.append((label, *(f"{figure:.1f}" for figure in figures)))
    print_table(
        f"`/score`, with {site.decisions:,} decisions logged",
        ("During", "Seconds", "p99 at rest, ms", "p99, ms", "Ratio", "Slowest, ms"),
        rows,
    )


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
