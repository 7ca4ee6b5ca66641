"""Peak memory of `riskplane score` as its file grows."""

import time
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil

from benchmarks.serving.processes import running
from benchmarks.serving.rounds import print_table
from benchmarks.serving.routes import RISK
from benchmarks.serving.service import RISKPLANE

SIZES = (100_000, 1_000_000)
SAMPLE_SECONDS = 0.05


def peak_memory(folder: Path, applicants: pl.DataFrame) -> None:
    source, scored, log = folder / "applicants.csv", folder / "scored.csv", folder / "score.log"
    command = [RISKPLANE, "score", source, "--model", "gbdt", "--output", scored]
    rows = []
    for size in SIZES:
        applicants.sample(size, with_replacement=True, seed=0).write_csv(source)
        start, peak = time.perf_counter(), 0
        with running(command, log) as process:
            while process.poll() is None:
                peak = max(peak, _resident_bytes(process.pid))
                time.sleep(SAMPLE_SECONDS)
        seconds = time.perf_counter() - start
        if process.returncode or pl.read_csv(scored, columns=[RISK])[RISK].count() != size:
            raise SystemExit(f"Not every row was scored: see {log}")
        scored.unlink()
        rows.append((f"{size:,}", f"{peak / 2**20:,.0f}", f"{size / seconds:,.0f}"))
    print_table("`riskplane score` on a CSV file", ("Rows", "Peak memory, MiB", "Rows/s"), rows)


def _resident_bytes(pid: int) -> int:
    """Of a process and its children. Sampled, as the kernel's own peak starts at the parent's."""
    resident = 0
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            resident += process.memory_info().rss
    return resident
