"""RHMBSVM against MBSVM and RSVM-RHHQ on the paper's six tables, clean and with noise.

    python -m benchmarks.papers.rhmbsvm DATA_FOLDER [--paper-grid] [--tables NAME ...]

Five outer and two inner folds, by accuracy, with features scaled to [0, 1] and a Gaussian
kernel. Feature noise is the paper's mildest and harshest, and reaches test rows too. Flipped
labels, which the paper does not try, reach only training rows.
"""

import numpy as np
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import MinMaxScaler, minmax_scale

from benchmarks.papers.report import mean_and_error, parser, print_header, print_row
from benchmarks.papers.selection import Search, accuracy, folds
from benchmarks.papers.tables import Rows, multiclass
from riskplane.models import MBSVM, RHMBSVM, RSVMRHHQ
from riskplane.models.arrays import Floats

TABLES = ("iris", "wine", "glass", "vehicle", "svmguide2", "vowel")  # the quickest first
# The share of features with noise, its variance, and the share of training labels flipped.
CONDITIONS = {
    "Clean": (0.0, 0.0, 0.0),
    "Variance 0.01 on 25% of features": (0.25, 0.01, 0.0),
    "Variance 0.05 on 50% of features": (0.5, 0.05, 0.0),
    "20% of labels flipped": (0.0, 0.0, 0.2),
}
# Costs c, widths p and values of eta. The paper finds p = 1 and c = 2 best on most tables.
SMALL_GRID = ([2, 16], [0.5, 1], [0.5, 2])
PAPER_GRID = ([2.0**k for k in (-8, -4, -1, 1, 4, 8)], [1, 3, 5, 7, 9], [0.2, 0.5, 1, 2, 3, 4])


def searches(paper_grid: bool, landmarks: int) -> dict[str, Search]:
    costs, widths, etas = PAPER_GRID if paper_grid else SMALL_GRID
    plain = {"c": costs, "gamma": [1 / (2 * p**2) for p in widths], "n_landmarks": [landmarks]}
    robust = plain | {"eta": etas}
    # A duality gap of 0.1% shortens the run.
    models = {
        "RHMBSVM": (RHMBSVM(eps=1e-3, tol=1e-3), robust),
        "MBSVM": (MBSVM(eps=1e-3, tol=1e-3), plain),
        "RSVM-RHHQ": (RSVMRHHQ(tol=1e-3), robust),
    }
    return {
        name: Search(model, list(ParameterGrid(grid)), inner_folds=2, scaler=MinMaxScaler)
        for name, (model, grid) in models.items()
    }


def with_feature_noise(rows: Rows, share: float, variance: float) -> Rows:
    """Gaussian noise on a share of the features, on the scale where each runs from 0 to 1."""
    random, features = np.random.default_rng(0), rows.X.shape[1]
    chosen = random.permutation(features) < share * features
    noise = chosen * random.normal(scale=np.sqrt(variance), size=rows.X.shape)
    return Rows(minmax_scale(rows.X) + noise, rows.y)


def accuracies(table: Rows, candidates: dict[str, Search]) -> Floats:
    """In percent, with a row for each condition and a column for each candidate."""
    scores = np.empty((len(CONDITIONS), len(candidates)))
    for row, (share, variance, flipped) in zip(scores, CONDITIONS.values(), strict=True):
        rows = with_feature_noise(table, share, variance)
        splits = [(a.flipped(flipped, i), b) for i, (a, b) in enumerate(folds(rows, 5))]
        row[:] = [
            100 * np.mean([accuracy(*search.run(*split)) for split in splits])
            for search in candidates.values()
        ]
    return scores


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--paper-grid", action="store_true", help="180 settings, not 8")
    arguments.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    arguments.add_argument("--landmarks", type=int, default=200)
    options = arguments.parse_args()
    candidates = searches(options.paper_grid, options.landmarks)

    print_header(f"Accuracy in percent: {' / '.join(candidates)}.", ["Table", *CONDITIONS])
    results = []
    for table in options.tables:
        scores = accuracies(multiclass(options.data, table), candidates)
        results.append(scores)
        print_row([table, *(" / ".join(f"{score:.1f}" for score in row) for row in scores)])
    if len(results) == 1:
        return  # a standard error needs two tables

    gains = [f"Gain on {name}" for name in list(candidates)[1:]]
    print_header("Means over the tables.", ["Condition", *candidates, *gains])
    for condition, scores in zip(CONDITIONS, np.stack(results, axis=1), strict=True):
        means = [f"{mean:.2f}" for mean in scores.mean(axis=0)]
        leads = (scores[:, :1] - scores[:, 1:]).T
        print_row([condition, *means, *(mean_and_error(lead, digits=2) for lead in leads)])


if __name__ == "__main__":
    main()
