"""`riskplane score` on a whole portfolio, beside a pandas and LightGBM script."""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import polars as pl
import psutil

from benchmarks.serving.peers import fit_booster
from benchmarks.serving.processes import running
from benchmarks.serving.rounds import interleaved, print_table, ratio, with_range
from benchmarks.serving.routes import RISK
from benchmarks.serving.service import RISKPLANE
from benchmarks.taiwan import TARGET

COPIES = 33
SAMPLE_SECONDS = 0.05
SCRIPT = "pandas `read_csv`, LightGBM `predict`, `to_csv`"


class Run(NamedTuple):
    seconds: float
    peak_bytes: int


def whole_portfolio(trained: Path, folder: Path, table: pl.DataFrame, rounds: int) -> None:
    """Each run may use every core, and starts from the empty log of the database in `trained`."""
    source, scored, model = folder / "book.csv", folder / "scored.csv", folder / "model.txt"
    pl.concat([table.drop(TARGET)] * COPIES).write_csv(source)
    fit_booster(table).save_model(model)
    ours = [RISKPLANE, "score", source, "--model", "gbdt", "--output", scored]
    commands = {
        SCRIPT: [
            sys.executable,
            Path(__file__).with_name("plain_script.py"),
            source,
            model,
            scored,
        ],
        "`riskplane score`": ours,
        "`riskplane score --no-log`": [*ours, "--no-log"],
        "`riskplane score --no-log --no-reasons`": [*ours, "--no-log", "--no-reasons"],
    }

    def measure(name: str) -> Run:
        home = shutil.copytree(trained, folder / "portfolio")
        run = _timed(commands[name], home / "score.log")
        if pl.read_csv(scored, columns=[RISK])[RISK].count() != COPIES * len(table):
            raise SystemExit(f"Not every row was scored: see {home / 'score.log'}")
        scored.unlink()
        shutil.rmtree(home)
        return run

    runs = interleaved(list(commands), measure, rounds)
    seconds = {name: [run.seconds for run in own] for name, own in runs.items()}
    print_table(
        f"A CSV file of {COPIES * len(table):,} applicants, from the command line",
        ("Command", "Seconds", "This / the script", "Peak memory, MiB"),
        [
            (
                name,
                with_range(seconds[name], decimals=1),
                ratio(seconds[name], seconds[SCRIPT]),
                f"{median(run.peak_bytes for run in own) / 2**20:,.0f}",
            )
            for name, own in runs.items()
        ],
    )


def _timed(command: list[object], log: Path) -> Run:
    start, peak = time.perf_counter(), 0
    with running(command, log, settings={"OMP_NUM_THREADS": str(os.cpu_count())}) as process:
        # Sampled, as the kernel's own peak starts at the parent's.
        with suppress(psutil.NoSuchProcess):
            watched = psutil.Process(process.pid)
            while process.poll() is None:
                peak = max(peak, watched.memory_info().rss)
                time.sleep(SAMPLE_SECONDS)
        if process.wait():
            raise SystemExit(f"A command failed: see {log}")
    return Run(time.perf_counter() - start, peak)
