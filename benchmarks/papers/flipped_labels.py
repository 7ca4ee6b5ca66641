"""On which tables the ramp beats least squares when training labels are wrong.

    python -m benchmarks.papers.flipped_labels DATA_FOLDER

Repeated 5-fold cross-validation. Selection sees only the flipped labels, as it would in use, and
the test labels are true. Training sets overlap, so the standard error of a gain has Nadeau and
Bengio's correction. A verdict needs a gain or a loss of two standard errors.
"""

import numpy as np
from sklearn.model_selection import ParameterGrid

from benchmarks.papers.report import parser, print_header, print_row
from benchmarks.papers.selection import Search, accuracy, auc, folds
from benchmarks.papers.tables import noise_study_tables
from riskplane.models import LSGNHSVM, RLSGNHSVM
from riskplane.models.arrays import Floats

FOLDS = 5
COSTS = {"c1": [0.01, 1.0], "c2": [0.1, 1.0, 10.0]}
THRESHOLDS = {"t": [0.8, 1.2]}


def searches(kernel: str) -> list[Search]:
    common = {"kernel": kernel, "n_landmarks": 100}
    robust = list(ParameterGrid(COSTS | THRESHOLDS))
    return [
        Search(LSGNHSVM(**common), list(ParameterGrid(COSTS))),
        Search(RLSGNHSVM(**common, loss="huber"), robust),
        Search(RLSGNHSVM(**common, loss="ramp"), robust),
    ]


def verdict(gains: Floats) -> str:
    error = np.sqrt((1 / len(gains) + 1 / (FOLDS - 1)) * gains.var(ddof=1))
    direction = "wins" if gains.mean() > 0 else "loses"
    word = direction if abs(gains.mean()) > 2 * error else "no verdict"
    return f"{gains.mean():+.3f} ± {error:.3f}, {word}"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--share", type=float, default=0.2, help="of training labels flipped")
    arguments.add_argument("--repeats", type=int, default=2)
    arguments.add_argument("--rows", type=int, default=3000, help="the most taken from a table")
    options = arguments.parse_args()

    print_header(
        f"Accuracy with {options.share:.0%} of the training labels flipped.",
        ["Table", "Kernel", "Squares", "Huber", "Ramp", "Ramp against squares", "The same in AUC"],
    )
    for name, rows in noise_study_tables(options.data, options.rows).items():
        splits = [split for seed in range(options.repeats) for split in folds(rows, FOLDS, seed)]
        noisy = [(train.flipped(options.share, i), test) for i, (train, test) in enumerate(splits)]
        for kernel in ("linear", "rbf"):
            fits = [[search.run(*split) for split in noisy] for search in searches(kernel)]
            right, ranked = (
                np.array([[metric(*fit) for fit in row] for row in fits])
                for metric in (accuracy, auc)
            )
            verdicts = [verdict(scores[-1] - scores[0]) for scores in (right, ranked)]
            print_row([name, kernel, *right.mean(axis=1), *verdicts])


if __name__ == "__main__":
    main()
