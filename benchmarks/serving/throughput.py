"""Requests and rows a second on every server. Ratios set the first server against each."""

import time
from collections.abc import Sequence
from itertools import cycle, product
from statistics import median

import polars as pl

from benchmarks.serving.load import Load
from benchmarks.serving.rounds import interleaved, print_table, ratio, with_range
from benchmarks.serving.routes import Route, Server

CONNECTIONS = (32, 1)
BATCH_ROWS = 1_000


def single_requests(
    servers: Sequence[Server], applicants: pl.DataFrame, rounds: int, seconds: int
) -> int:
    """Returns the number of requests that failed."""
    loads = {server: Load(server.single, applicants) for server in servers if server.single}
    servers = list(loads)
    for load in loads.values():
        load.run(max(CONNECTIONS), 1)  # to warm up
    cases = list(product(CONNECTIONS, servers))
    results = interleaved(cases, lambda case: loads[case[1]].run(case[0], seconds), rounds)
    for connections in CONNECTIONS:
        ours, rows = results[connections, servers[0]], []
        for server in servers:
            theirs = results[connections, server]
            rates, p99s = [run.rate for run in theirs], [run.p99_ms for run in theirs]
            speed = (with_range(rates), ratio([run.rate for run in ours], rates))
            delay = (f"{median(p99s):,.1f}", ratio([run.p99_ms for run in ours], p99s))
            rows.append((server.title, *speed, *delay, sum(run.failures for run in theirs)))
        print_table(
            f"One applicant a request, {connections} at a time",
            ("Server", "Requests/s", "Our `gbdt` / this", "p99, ms", "Our p99 / this", "Failed"),
            rows,
        )
    return sum(run.failures for runs in results.values() for run in runs)


def batches(servers: Sequence[Server], applicants: pl.DataFrame, rounds: int, seconds: int) -> None:
    routes = {server.title: server.batch for server in servers if server.batch}
    parts = list(applicants.iter_slices(BATCH_ROWS))
    _compare(f"Batches of {BATCH_ROWS:,} applicants", routes, parts, rounds, seconds)


def files(servers: Sequence[Server], applicants: pl.DataFrame, rounds: int, seconds: int) -> None:
    routes = {server.title: server.file for server in servers if server.file}
    _compare(f"A CSV file of {len(applicants):,} applicants", routes, [applicants], rounds, seconds)


def _compare(
    title: str, routes: dict[str, Route], parts: list[pl.DataFrame], rounds: int, seconds: int
) -> None:
    bodies = {name: [route.body(part) for part in parts] for name, route in routes.items()}
    for route in routes.values():
        route.post(route.body(parts[0].head(10)))  # to warm up

    def rows_a_second(name: str) -> float:
        """One request at a time. Reading and checking the answer is not timed."""
        route, rows, spent = routes[name], 0, 0.0
        requests = cycle(zip(parts, bodies[name], strict=True))
        while spent < seconds:
            part, body = next(requests)
            start = time.perf_counter()
            response = route.post(body)
            spent += time.perf_counter() - start
            scored = sum(risk is not None and 0 < risk < 1 for risk in route.risks(response))
            if scored != len(part):
                raise SystemExit(f"{name} scored {scored} of {len(part)} applicants")
            rows += scored
        return rows / spent

    rates = interleaved(list(routes), rows_a_second, rounds)
    ours = next(iter(rates.values()))
    rows = [(name, with_range(theirs), ratio(ours, theirs)) for name, theirs in rates.items()]
    print_table(title, ("Server", "Rows/s", "Our `gbdt` / this"), rows)
