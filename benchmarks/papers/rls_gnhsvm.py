"""The RLS-GNHSVM paper's table 3 on Taiwan: repeated draws, flipped labels, the whole table.

    python -m benchmarks.papers.rls_gnhsvm DATA_FOLDER

The paper gives no sample size. Its standard deviation of 0.015 fits about 600 test rows, so a
draw is 2,400 training and 600 test rows. Its grid has 8,381 points for RLS-GNHSVM. Every model
gets the same seeded sample of that grid, chosen among by inner accuracy, and a Gaussian kernel.
"""

import numpy as np
from sklearn.model_selection import ParameterSampler

from benchmarks.papers import tables
from benchmarks.papers.report import mean_and_error, parser, print_header, print_row
from benchmarks.papers.selection import Search, accuracy, auc, folds
from benchmarks.papers.tables import Rows
from riskplane.models import LSGNHSVM, LSTSVM, NHSVM, RLSGNHSVM
from riskplane.models.arrays import Floats

COSTS = [2.0**power for power in range(-8, 9)]
THRESHOLDS = [(eps / 10, t / 10) for eps in range(1, 6) for t in range(5, 11) if t > eps]
DRAW_ROWS = 3000
MODELS = {
    "LSTSVM": LSTSVM(),
    "NHSVM": NHSVM(),
    "LS-GNHSVM": LSGNHSVM(),
    "RLS-GNHSVM, huber": RLSGNHSVM(loss="huber"),
    "RLS-GNHSVM, ramp": RLSGNHSVM(loss="ramp"),
}
PAPER = ["0.510 ± 0.029", "0.825 ± 0.015", "0.829 ± 0.015", "0.835 ± 0.015", "0.835 ± 0.015"]


def searches(count: int, landmarks: int) -> list[Search]:
    grid = {"c1": COSTS, "c2": COSTS, "thresholds": THRESHOLDS}
    points = list(ParameterSampler(grid, count, random_state=0))
    plain = [{"c1": p["c1"], "c2": p["c2"], "n_landmarks": landmarks} for p in points]
    robust = [
        setting | dict(zip(("eps", "t"), point["thresholds"], strict=True))
        for setting, point in zip(plain, points, strict=True)
    ]
    return [Search(m, robust if isinstance(m, RLSGNHSVM) else plain) for m in MODELS.values()]


def evaluate(candidates: list[Search], splits: list[tuple[Rows, Rows]]) -> Floats:
    """Accuracy and AUC, of shape (2, models, splits)."""
    fits = [[search.run(*split) for split in splits] for search in candidates]
    return np.array([[[metric(*fit) for fit in row] for row in fits] for metric in (accuracy, auc)])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=20)
    arguments.add_argument("--flipped-draws", type=int, default=6)
    arguments.add_argument("--settings", type=int, default=12)
    arguments.add_argument("--landmarks", type=int, default=100)
    options = arguments.parse_args()
    taiwan = tables.credit(options.data, "Taiwan")
    candidates = searches(options.settings, options.landmarks)
    draws = [next(folds(taiwan.sample(DRAW_ROWS, seed), 5)) for seed in range(options.draws)]

    clean, _ = evaluate(candidates, draws)
    whole = evaluate(candidates, list(folds(taiwan, 5))).mean(axis=2)
    print_header(
        f"Accuracy. Always answering no default scores {1 - taiwan.y.mean():.3f}.",
        ["Model", "Paper", "Draws, mean ± sd", "Gain on LS-GNHSVM", "Whole table", "Its AUC"],
    )
    baseline = clean[list(MODELS).index("LS-GNHSVM")]
    for name, claim, scores, overall in zip(MODELS, PAPER, clean, whole.T, strict=True):
        spread = f"{scores.mean():.3f} ± {scores.std(ddof=1):.3f}"
        gain = "" if name == "LS-GNHSVM" else mean_and_error(scores - baseline, digits=4)
        print_row([name, claim, spread, gain, *overall])

    print_header("Accuracy on true test labels.", ["Training labels flipped", *MODELS])
    draws = draws[: options.flipped_draws]
    print_row(["0%", *clean[:, : len(draws)].mean(axis=1)])
    for share in (0.1, 0.2, 0.3):
        noisy = [(train.flipped(share, seed), test) for seed, (train, test) in enumerate(draws)]
        print_row([f"{share:.0%}", *evaluate(candidates, noisy)[0].mean(axis=1)])


if __name__ == "__main__":
    main()
