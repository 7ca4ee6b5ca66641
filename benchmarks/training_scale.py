"""CPU time and peak memory of one algorithm's whole fit, as the rows grow tenfold.

    python -m benchmarks.training_scale DATA_FOLDER

The rows are Taiwan's, drawn with replacement, with each amount moved by up to a tenth. A fit
covers tuning, validation and the refit on all rows, in a fresh process, after a small fit that
loads the libraries. Peak memory is that process's, table included.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.taiwan import TARGET
from riskplane.models.parsing.table import Table
from riskplane.models.specification import TrainingSpec
from riskplane.models.training import fit

ALGORITHMS = ("rls_gnhsvm", "gbdt")


def enlarged_taiwan(data: Path, rows: int) -> Table:
    random = np.random.default_rng(0)
    source = pl.read_csv(data / "credit" / "taiwan.csv", infer_schema_length=None).cast(pl.Float64)
    frame = source[random.integers(source.height, size=rows)]
    amounts = [name for name in frame.columns if "AMT" in name or name == "LIMIT_BAL"]
    frame = frame.with_columns(
        (frame[name] * random.uniform(0.9, 1.1, rows)).round().alias(name) for name in amounts
    )
    return Table(frame, dict.fromkeys(frame.columns, "number"), {})


def measure(data: Path, algorithm: str, rows: int) -> tuple[float, float]:
    """CPU seconds and peak GiB."""
    # The copies of one borrower stay in one fold, or tuning would learn to memorise them.
    spec = TrainingSpec(target=TARGET, bad_label=1, protected=[], group_column="ID")
    fit(enlarged_taiwan(data, 300), spec, algorithm)
    table = enlarged_taiwan(data, rows)
    started = time.process_time()
    fit(table, spec, algorithm)
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - started, peak_kib / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--algorithms", nargs="+", default=ALGORITHMS)
    options = parser.parse_args()
    few, many = options.rows // 10, options.rows

    print(f"| Algorithm | CPU s, {few:,} rows | CPU s, {many:,} rows | Ratio | Peak GiB |")
    print("|---|---:|---:|---:|---:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for algorithm in options.algorithms:
            short, _ = pool.submit(measure, options.data, algorithm, few).result()
            long, peak = pool.submit(measure, options.data, algorithm, many).result()
            print(f"| `{algorithm}` | {short:.0f} | {long:.0f} | {long / short:.1f} | {peak:.2f} |")


if __name__ == "__main__":
    main()
