"""Importing a CSV, against `pandas.read_csv` and against a tenth of the rows.

python -m benchmarks.importing [--rows 1000000] [--repeats 3]
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def write_portfolio(path: Path, rows: int) -> None:
    """25 columns: an id, a date, an outcome, 5 categories, 8 whole numbers and 9 with decimals."""
    rng = np.random.default_rng(0)
    words = pl.Series(["rent", "own", "mortgage", "with parents", "other", None])
    columns = {
        "id": np.arange(rows),
        "opened": pl.Series(rng.integers(16_000, 20_000, rows)).cast(pl.Date),
        "defaulted": rng.integers(0, 2, rows),
    }
    columns |= {f"kind_{n}": words.gather(rng.integers(0, len(words), rows)) for n in range(5)}
    columns |= {f"count_{n}": rng.integers(0, 10 ** (1 + n % 5), rows) for n in range(8)}
    for n in range(9):
        amounts = rng.lognormal(n, 1, rows).round(2 if n > 2 else 4)
        columns[f"amount_{n}"] = np.where(rng.random(rows) < 0.05, np.nan, amounts)
    pl.DataFrame(columns).fill_nan(None).write_csv(path)


def riskplane_reader() -> Callable[[Path], int]:
    return lambda path: read_table(path, ReadOptions(), Limits()).profile.rows


def pandas_reader() -> Callable[[Path], int]:
    import pandas as pd

    return lambda path: len(pd.read_csv(path))


def peak_mebibytes() -> float:
    """Linux's high-water mark, which unlike getrusage's is not inherited from the parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(make_reader: Callable[[], Callable[[Path], int]], path: Path, rows: int) -> Cost:
    read = make_reader()
    memory, clock, cpu = peak_mebibytes(), time.perf_counter(), time.process_time()
    if read(path) != rows:
        raise RuntimeError("the reader lost rows")
    return Cost(time.perf_counter() - clock, time.process_time() - cpu, peak_mebibytes() - memory)


def measure_afresh(make_reader: Callable[[], Callable[[Path], int]], path: Path, rows: int) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, make_reader, path, rows).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows, tenth = arguments.rows, arguments.rows // 10
    runs = {
        f"Riskplane, {tenth:,} rows": (riskplane_reader, tenth),
        f"Riskplane, {rows:,} rows": (riskplane_reader, rows),
        f"`pandas.read_csv`, {rows:,} rows": (pandas_reader, rows),
    }
    costs: dict[str, list[Cost]] = {name: [] for name in runs}
    with TemporaryDirectory() as folder:
        for size in (tenth, rows):
            write_portfolio(Path(folder, str(size)), size)
        for _ in range(arguments.repeats):
            for name, (reader, size) in runs.items():
                costs[name].append(measure_afresh(reader, Path(folder, str(size)), size))

    medians = {name: np.median(found, axis=0) for name, found in costs.items()}
    small, large, peer = medians.values()
    print("| 25 columns | Seconds | CPU seconds | Peak memory added, MiB |\n|---|---|---|---|")
    for name, (seconds, cpu_seconds, mebibytes) in medians.items():
        print(f"| {name} | {seconds:.2f} | {cpu_seconds:.2f} | {mebibytes:,.0f} |")
    for name, ratios in (
        ("Riskplane over pandas", large / peer),
        ("Ten times the rows", large / small),
    ):
        print(f"| {name} | " + " | ".join(f"{ratio:.1f}x" for ratio in ratios) + " |")


if __name__ == "__main__":
    main()
