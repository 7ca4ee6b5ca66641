"""Making a sample from a large loan history, beside a plain pandas script.

    python -m benchmarks.samples [--rows 10000000]

The history is made up: loans of about 25 months each, in the order of monthly files that were put
end to end. The script reads the two CSV files, labels the loans and writes the sample. It checks
nothing. Riskplane is timed over HTTP, from the same files, and at a tenth of the rows too. Peak
memory is that of the largest process. Files and databases are left in build/samples.
"""

import argparse
import json
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import check_output
from typing import Any

import numpy as np
import polars as pl
import psutil

from benchmarks.serving.environments import CHECKOUT
from benchmarks.serving.rounds import print_table, ratio, with_range
from benchmarks.serving.service import Service, serving

WORKSPACE = CHECKOUT / "build" / "samples"
MONTHS = 50
DEFINITION = {"bad_days": 90, "window_months": 12, "indeterminate_days": 30}
SCRIPT = """
import json
import numpy as np, pandas as pd

history, applications = pd.read_csv("history.csv"), pd.read_csv("applications.csv")
dates = pd.to_datetime(history["month"])
history["month"] = 12 * dates.dt.year + dates.dt.month
history["age"] = history["month"] - history.groupby("loan")["month"].transform("min")
loans = history.groupby("loan").agg(booked=("month", "min"), seen=("age", "max"))
loans["worst"] = history[history["age"] <= 12].groupby("loan")["days"].max()
own = applications.join(loans, on="loan")
tests = {
    "unmatched": own["booked"].isna(),
    "too_young": history["month"].max() - own["booked"] < 12,
    "bad": own["worst"] >= 90,
    "lost": own["seen"] < 12,
    "indeterminate": own["worst"] >= 30,
}
label = pd.Series(np.select(list(tests.values()), list(tests), "good"))
sample = applications.assign(defaulted=(label == "bad").astype(int))[label.isin(["bad", "good"])]
sample.to_parquet("sample.parquet")
print(json.dumps(label.value_counts().to_dict()))
"""


def write_files(folder: Path, rows: int) -> None:
    random, loans = np.random.default_rng(0), rows * 2 // MONTHS
    booked = np.arange(loans) * MONTHS // loans
    loan = np.concatenate([np.flatnonzero(booked <= month) for month in range(MONTHS)])
    month = np.concatenate([np.full((booked <= at).sum(), at) for at in range(MONTHS)])
    keys = pl.Series(random.permutation(loans)).cast(pl.String).str.zfill(8)
    keys = "LN" + keys
    history = pl.DataFrame(
        {
            "loan": keys.gather(loan),
            "month": (np.datetime64("2020-01") + month).astype("datetime64[D]"),
            "days": random.choice(
                [0, 12, 35, 64, 95], len(loan), p=[0.9, 0.08, 0.01, 0.006, 0.004]
            ),
            "balance": random.integers(1, 2_000_000, len(loan)) / 100,
        }
    )
    fields = {f"field_{n}": random.integers(0, 1_000, loans) for n in range(10)}
    folder.mkdir(parents=True)
    history.sample(rows, seed=0).sort("month").write_csv(folder / "history.csv")
    pl.DataFrame({"loan": keys, **fields}).write_csv(folder / "applications.csv")


def measured(work: Callable[[], Any]) -> tuple[Any, float, int]:
    """Return the result, the seconds, and the peak bytes of any process that this one started."""
    peak, started = 0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(lambda: (work(), time.perf_counter() - started))
        while wait([future], 0.1).not_done:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
    return *future.result(), peak


def upload(service: Service, folder: Path) -> list[str]:
    """Stream each file, as the client does. httpx is slow to send so many bytes in one piece."""
    ids = []
    for name in ("history", "applications"):
        with (folder / f"{name}.csv").open("rb") as file:
            ids.append(service.call("POST", "/datasets", content=file)["id"])
    return ids


def make_sample(service: Service, history_id: str, applications_id: str) -> dict[str, int]:
    columns = {"loan_column": "loan", "period_column": "month", "arrears_column": "days"}
    request = {
        "history": columns | {"dataset_id": history_id},
        "applications": {"dataset_id": applications_id, "loan_column": "loan"},
        "definition": DEFINITION,
    }
    counts = service.call("POST", "/samples", json=request)["counts"]
    return {label: count for label, count in counts.items() if count}


def one_round(service: Service, folder: Path) -> dict[str, tuple[float, int]]:
    script = partial(check_output, [sys.executable, "-c", SCRIPT], cwd=folder)
    theirs, script_seconds, script_peak = measured(script)
    ids, upload_seconds, upload_peak = measured(partial(upload, service, folder))
    ours, seconds, peak = measured(partial(make_sample, service, *ids))
    if ours != json.loads(theirs):
        raise SystemExit(f"The counts differ: {ours} and {theirs}")
    return {
        "The pandas script": (script_seconds, script_peak),
        "`POST /samples`": (seconds, peak),
        "Uploading both files first": (upload_seconds + seconds, max(upload_peak, peak)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=10_000_000, help="default: 10000000")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    options = parser.parse_args()
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    small, large = WORKSPACE / "small", WORKSPACE / "large"
    write_files(small, options.rows // 10)
    write_files(large, options.rows)
    runs: defaultdict[tuple[Path, str], list[tuple[float, int]]] = defaultdict(list)
    with serving(WORKSPACE) as service:
        one_round(service, small)  # This warms the service up.
        for folder in (small, large) * options.rounds:
            for title, run in one_round(service, folder).items():
                runs[folder, title].append(run)
    seconds = {key: [spent for spent, _ in own] for key, own in runs.items()}
    rows = [
        [
            title,
            with_range(seconds[large, title], 1),
            ratio(seconds[large, title], seconds[large, "The pandas script"]),
            ratio(seconds[large, title], seconds[small, title]),
            f"{max(peak for _, peak in own) / 2**20:,.0f}",
        ]
        for (folder, title), own in runs.items()
        if folder == large
    ]
    header = ["Work", "Seconds", "This / the script", "This / a tenth of the rows", "Peak MiB"]
    print_table(f"{options.rows:,} loan-months", header, rows)


if __name__ == "__main__":
    main()
