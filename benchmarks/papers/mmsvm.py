"""MMSVM, our reconstruction, against plain, class-weighted and resampled SVMs.

    python -m benchmarks.papers.mmsvm DATA_FOLDER [--only accuracy | times]

Five outer folds on each imbalanced table and German credit. Every method has a Gaussian kernel
on the same number of landmarks, and is chosen by G-mean over three inner folds. Times are for
one fit at default parameters on a whole table, resampling included.
"""

import time
from statistics import geometric_mean
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.papers.report import mean_and_error, parser, print_header, print_row
from benchmarks.papers.selection import Search, auc, f_score, folds, prepared
from benchmarks.papers.tables import Rows, credit, imbalanced
from riskplane.models import MMSVM, GaussianSVM

LANDMARKS = 100
OVERSAMPLER = SMOTE(random_state=0)
UNDERSAMPLER = RandomUnderSampler(random_state=0)


def g_mean(model: Any, rows: Rows) -> float:
    right = model.predict(rows.X) == rows.y
    return float(np.sqrt(right[rows.y == 0].mean() * right[rows.y == 1].mean()))


def searches(features: int) -> dict[str, Search]:
    # gamma = 1 / (2 p^2), for widths p of 0.7 and 2 times the root of the feature count
    maps = {"gamma": [1 / features, 1 / (8 * features)], "n_landmarks": [LANDMARKS]}
    svm = list(ParameterGrid(maps | {"C": [1, 30], "tol": [1e-3]}))
    margins = list(ParameterGrid(maps | {"C": [1, 30], "K": [0.125, 0.25, 0.5, 1, 2]}))
    return {
        "MMSVM": Search(MMSVM(), margins, g_mean),
        "Plain": Search(GaussianSVM(), svm, g_mean),
        "Class-weighted": Search(GaussianSVM(class_weight="balanced"), svm, g_mean),
        "SMOTE": Search(GaussianSVM(), svm, g_mean, sampler=OVERSAMPLER),
        "Undersampled": Search(GaussianSVM(), svm, g_mean, sampler=UNDERSAMPLER),
    }


def print_accuracy(tables: dict[str, Rows]) -> None:
    methods = list(searches(1))
    print_header("G-mean.", ["Table", *methods])
    scores = np.empty((len(tables), len(methods), 3))
    for row, (name, rows) in zip(scores, tables.items(), strict=True):
        for cell, search in zip(row, searches(rows.X.shape[1]).values(), strict=True):
            fits = [search.run(*split) for split in folds(rows, 5)]
            cell[:] = [np.mean([metric(*fit) for fit in fits]) for metric in (g_mean, f_score, auc)]
        print_row([name, *row[:, 0]])

    gains = [f"MMSVM's gain in {metric}" for metric in ("G-mean", "F", "AUC")]
    print_header("Means over the tables.", ["Method", "G-mean", "F", "AUC", *gains])
    for position, method in enumerate(methods):
        differences = (scores[:, 0] - scores[:, position]).T
        cells = [mean_and_error(each) if position else "" for each in differences]
        print_row([method, *scores[:, position].mean(axis=0), *cells])


@threadpool_limits.wrap(1)
def print_times(tables: dict[str, Rows]) -> None:
    """Fit on one thread, since an idle BLAS thread spins, and that would count as CPU time."""
    size = {"n_landmarks": LANDMARKS}
    models = {
        "MMSVM, Newton": MMSVM(**size),
        "MMSVM, SVRG": MMSVM(**size, solver="svrg"),
        "Plain": GaussianSVM(**size),
        "Class-weighted": GaussianSVM(**size, class_weight="balanced"),
        "SMOTE": make_pipeline(OVERSAMPLER, GaussianSVM(**size)),
        "Undersampled": make_pipeline(UNDERSAMPLER, GaussianSVM(**size)),
        "scikit-learn's exact SVC, class-weighted": SVC(class_weight="balanced"),
    }
    scaled = [prepared(rows, rows)[0] for rows in tables.values()]
    for model in models.values():  # Compiling and importing are not fitting.
        model.fit(*min(scaled, key=lambda rows: len(rows.y)))
    seconds = np.array([[_fit_seconds(m, rows) for m in models.values()] for rows in scaled])
    print_header(
        "CPU time of a fit, as a multiple of MMSVM's by Newton.",
        ["Method", "Geometric mean over the tables", "Least", "Most"],
    )
    for name, ratios in zip(models, (seconds / seconds[:, :1]).T, strict=True):
        print_row([name, *(f"{r:.2f}" for r in (geometric_mean(ratios), min(ratios), max(ratios)))])


def _fit_seconds(model: Any, rows: Rows) -> float:
    start = time.process_time()
    model.fit(*rows)
    return time.process_time() - start


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["accuracy", "times"])
    options = arguments.parse_args()
    files = sorted((options.data / "imbalanced").glob("*.csv"))
    tables = {file.stem: imbalanced(options.data, file.stem) for file in files}
    tables["German"] = credit(options.data, "German")
    if options.only != "times":
        print_accuracy(tables)
    if options.only != "accuracy":
        print_times(tables)


if __name__ == "__main__":
    main()
