"""A forecast of a large book, beside a trial of as many rows.

    python -m benchmarks.forecast DATA_FOLDER [--loans 1000000]

The loans are LendingClub's, drawn with replacement and given random ages. The forecast has three
scenarios, and reads a stored data set. The trial sends the same rows to `/score/file`, with no log
and no reasons. Peak memory is that of the largest process.
"""

import argparse
import shutil
from collections import defaultdict
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.lifetime import FIELDS, LIFETIME, WINDOW, read_loans
from benchmarks.samples import measured
from benchmarks.serving.environments import CHECKOUT
from benchmarks.serving.rounds import print_table, ratio, with_range
from benchmarks.serving.routes import CSV, as_csv, client, succeeded
from benchmarks.serving.service import Service, serving, worker

WORKSPACE = CHECKOUT / "build" / "forecast"
SCENARIOS = [
    {"name": name, "weight": weight, "default_multiplier": multiplier}
    for name, weight, multiplier in (("Base", 0.6, 1), ("Better", 0.1, 0.8), ("Worse", 0.3, 1.6))
]


def train(service: Service, loans: pl.DataFrame) -> None:
    dataset = service.call(
        "POST", "/datasets", content=as_csv(loans[*FIELDS, "age", "loan_status"])
    )
    job = {"name": "loans", "dataset_id": dataset["id"], "algorithms": ["monotone_gbdt"]}
    job |= {"target": "loan_status", "bad_label": "Charged Off", "promote": True}
    job["lifetime"] = LIFETIME | {"window_months": WINDOW}
    with worker(service):
        service.wait("/jobs/" + service.call("POST", "/train", json=job)["id"], "queued", "running")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--loans", type=int, default=1_000_000, help="default: 1000000")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    options = parser.parse_args()
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    WORKSPACE.mkdir(parents=True)
    loans = read_loans(options.data_folder)
    book = loans[*FIELDS, "int_rate"].sample(options.loans, with_replacement=True, seed=0)
    book = book.with_columns(months=np.random.default_rng(0).integers(0, book["term"].to_numpy()))
    runs = defaultdict(list)
    with serving(WORKSPACE) as service:
        train(service, loans)
        request = {"dataset_id": service.call("POST", "/datasets", content=as_csv(book))["id"]}
        request |= {"balance_column": "loan_amnt", "apr_column": "int_rate", "age_column": "months"}
        request |= {"loss_given_default": 0.9, "scenarios": SCENARIOS}
        trial = f"{service.address}/score/file?model=loans&log=false&reasons=false"
        content, headers = as_csv(book[FIELDS]), CSV | service.headers
        work = {
            "A trial": lambda: succeeded(
                client.post(trial, content=BytesIO(content), headers=headers)
            ),
            "A forecast": lambda: service.call(
                "POST", "/models/loans/versions/1/forecast", json=request
            ),
        }
        for _ in range(options.rounds):
            for title, run in work.items():
                runs[title].append(measured(run)[1:])
    seconds = {title: [spent for spent, _ in own] for title, own in runs.items()}
    rows = [
        [
            title,
            with_range(seconds[title], 1),
            ratio(seconds[title], seconds["A trial"]),
            f"{max(peak for _, peak in own) / 2**20:,.0f}",
        ]
        for title, own in runs.items()
    ]
    print_table(
        f"{options.loans:,} loans", ["Work", "Seconds", "This / the trial", "Peak MiB"], rows
    )


if __name__ == "__main__":
    main()
