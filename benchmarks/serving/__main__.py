"""Riskplane beside other ways of serving a credit model, as Markdown tables.

    python -m benchmarks.serving DATA_FOLDER [--sections SECTION ...]

Needs wrk. Each server is one process on loopback, scoring Taiwan applicants; every GBDT has 300
trees of 15 leaves. Riskplane checks an API key, validates, gives reasons for all but approvals,
and commits each decision to SQLite before it answers. A figure is the median of interleaved
rounds, with their range. Databases and logs are left in build/serving.
"""

import argparse
import os
import platform
import shutil
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from benchmarks.serving import throughput
from benchmarks.serving.busy import while_busy
from benchmarks.serving.environments import CHECKOUT
from benchmarks.serving.peers import peers
from benchmarks.serving.portfolio import whole_portfolio
from benchmarks.serving.service import Service, serving, train_models
from benchmarks.serving.strategy import strategy_costs
from benchmarks.taiwan import TARGET, read_taiwan

# Not the temporary folder, which may be in memory, where a commit costs nothing.
WORKSPACE = CHECKOUT / "build" / "serving"
SIDE_BY_SIDE = ("requests", "batches", "files")
SECTIONS = (*SIDE_BY_SIDE, "busy", "strategy", "portfolio")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--seconds", type=int, default=2, help="for a server's round; default: 2")
    parser.add_argument("--reuse-models", action="store_true", help="skip training if it was done")
    if not shutil.which("wrk"):
        parser.error("wrk is not installed")
    return parser.parse_args()


def fresh_database(table: pl.DataFrame, reuse_models: bool) -> Path:
    """A folder whose database has the live models and an empty decision log."""
    trained, run = WORKSPACE / "trained", WORKSPACE / "run"
    shutil.rmtree(run, ignore_errors=True)
    if reuse_models and trained.exists():
        return shutil.copytree(trained, run)
    print("Training the models", flush=True)
    shutil.rmtree(trained, ignore_errors=True)
    run.mkdir(parents=True)
    train_models(table, run)
    shutil.copytree(run, trained)
    return run


def describe_models(service: Service, applicants: pl.DataFrame) -> None:
    """An approval is cheaper than other decisions, so say how many there are."""
    for server in service.servers():
        if server.batch and server.file:
            body = server.batch.body(applicants.sample(1_000, seed=0))
            answers = server.batch.post(body).json()["results"]
            service.call("GET", f"/decisions/{answers[-1]['decision_id']}")  # The log is on.
            share = sum(answer["decision"] != "approve" for answer in answers) / len(answers)
            print(f"- {server.title}: {share:.0%} of the answers carry reasons")


def main() -> None:
    options = read_options()
    table = read_taiwan(options.data_folder)
    applicants, sections, failures = table.drop(TARGET), options.sections, 0
    folder = fresh_database(table, options.reuse_models)
    print(f"- {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(f"- {options.rounds} rounds of {options.seconds} s")

    with serving(folder) as service:
        describe_models(service, applicants)
        with ExitStack() as stack:
            servers = service.servers()
            if set(sections) & set(SIDE_BY_SIDE):
                servers += stack.enter_context(peers(table, folder))
            comparison = (servers, applicants, options.rounds, options.seconds)
            if "requests" in sections:
                failures += throughput.single_requests(*comparison)
            if "batches" in sections:
                throughput.batches(*comparison)
            if "files" in sections:
                throughput.files(*comparison)
        if "busy" in sections:
            failures += while_busy(service, table, options.rounds, 4 * options.seconds)
        if "strategy" in sections:
            failures += strategy_costs(service, table, options.rounds, options.seconds)
    if "portfolio" in sections:
        whole_portfolio(WORKSPACE / "trained", folder, table, options.rounds)
    if failures:
        raise SystemExit(f"{failures:,} requests failed")


if __name__ == "__main__":
    main()
