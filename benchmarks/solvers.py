"""RLS-GNHSVM's fit beside scikit-learn's SVC and the paper's QP route, and on large tables.

    python -m benchmarks.solvers DATA_FOLDER [--only svc | qp | scale]

Times are CPU time on one thread. A fit that takes under a few seconds is the median of five.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.papers.report import print_header, print_row
from benchmarks.papers.selection import auc, folds, prepared
from benchmarks.papers.tables import Rows, credit
from riskplane.models import RLSGNHSVM

LARGE_ROWS = (250_000, 500_000, 1_000_000)
LARGE_COLUMNS = 40


def fit_seconds(model: Any, rows: Rows, repeats: int = 1) -> float:
    seconds = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            model.fit(*rows)
            seconds.append(time.process_time() - start)
    return median(seconds)


def against_svc(taiwan: Rows) -> None:
    train, test = prepared(*next(folds(taiwan, 5)))
    print_header(
        f"One fit at default parameters on {len(train.y):,} standardised Taiwan rows.",
        ["Model", "Seconds", "Times faster than SVC", f"AUC on {len(test.y):,} unseen rows"],
    )
    svc = SVC()
    slow = fit_seconds(svc, train)
    print_row(["scikit-learn's SVC", f"{slow:.2f}", "1", auc(svc, test)])
    for loss in ("huber", "ramp"):
        model = RLSGNHSVM(loss=loss)
        fast = fit_seconds(model, train, repeats=5)
        print_row([f"RLS-GNHSVM, {loss}", f"{fast:.2f}", f"{slow / fast:.0f}", auc(model, test)])


def against_qp(taiwan: Rows) -> None:
    sample = taiwan.sample(1000, seed=0)
    rows, _ = prepared(sample, sample)
    newton, qp = RLSGNHSVM(), RLSGNHSVM(solver="qp")
    fast, slow = fit_seconds(newton, rows, repeats=5), fit_seconds(qp, rows)
    print_header(
        "RLS-GNHSVM at default parameters on 1,000 Taiwan rows.",
        ["Solver", "Seconds", "Times faster than the QP route", "Iterations", "Objective"],
    )
    for name, model, seconds in (("qp", qp, slow), ("newton", newton, fast)):
        ratio, objective = f"{slow / seconds:.0f}", f"{model.objective_:.8f}"
        print_row([name, f"{seconds:.2f}", ratio, str(model.n_iter_), objective])


def fit_large(count: int) -> tuple[float, float, int]:
    """Seconds, the process's peak GiB and the landmarks used, for one generated table."""
    random = np.random.default_rng(0)
    X = random.normal(size=(count, LARGE_COLUMNS))
    risk = X[:, :5].sum(axis=1) / 2 + X[:, 5] * X[:, 6] - 1.5 + random.logistic(size=count)
    model = RLSGNHSVM(n_landmarks=300)
    seconds = fit_seconds(model, Rows(X, (risk > 0).astype(int)))
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Linux's unit
    return seconds, peak_kib / 2**20, len(model.expansion_.weights)


def at_scale() -> None:
    print_header(
        f"RLS-GNHSVM on generated rows of {LARGE_COLUMNS} columns, each in a fresh process.",
        [
            "Rows",
            "Landmarks",
            "Seconds",
            "Relative time a row",
            "Peak GiB, data included",
        ],
    )
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = list(pool.map(fit_large, LARGE_ROWS))
    first = results[0][0] / LARGE_ROWS[0]
    for count, (seconds, peak, landmarks) in zip(LARGE_ROWS, results, strict=True):
        growth = seconds / count / first
        print_row([f"{count:,}", str(landmarks), f"{seconds:.1f}", f"{growth:.2f}", f"{peak:.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds credit/taiwan.csv")
    parser.add_argument("--only", choices=["svc", "qp", "scale"])
    options = parser.parse_args()
    if options.only in (None, "scale"):
        at_scale()  # first, because a child's peak starts from the size of its parent
    if options.only in (None, "svc"):
        against_svc(credit(options.data, "Taiwan"))
    if options.only in (None, "qp"):
        against_qp(credit(options.data, "Taiwan"))


if __name__ == "__main__":
    main()
