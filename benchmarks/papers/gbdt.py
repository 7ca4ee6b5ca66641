"""GBDT against logistic regression and the Gaussian SVM, on Australian and German credit.

    python -m benchmarks.papers.gbdt DATA_FOLDER

The paper's protocol: 5, 10, 15, 20 and 25 outer folds, and a grid search over five inner folds.
Precision, recall and F are for the bad class, at each model's own boundary. The paper mentions a
search only for GBDT, so the baselines are shown both tuned (by F) and at their defaults.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid

from benchmarks.papers.report import parser, print_header, print_row
from benchmarks.papers.selection import Search, f_score, folds, precision, recall
from benchmarks.papers.tables import credit
from riskplane.models import GaussianSVM
from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.encoding.encodings import tree_encoding
from riskplane.models.estimators.gbdt import grow, start_booster
from riskplane.models.estimators.logistic import fit_logistic
from riskplane.models.fields.schema import Field
from riskplane.models.outputs import DEFAULT
from riskplane.models.sampling.sample import Sample

OUTER_FOLDS = (5, 10, 15, 20, 25)
CLAIMS = {
    "Australian": {"LR": "+4.5%", "SVM": "+6.7%"},
    "German": {"LR": "+12.8%", "SVM": "+24.9%"},
}


@dataclass(repr=False, eq=False)
class Trees(BaseEstimator):
    """The product's booster on a bare matrix, so that all three models see the same columns."""

    depth: int = 3

    def fit(self, X: Floats, y: Integers) -> Self:
        fields = tuple(
            Field(name=str(column), kind="number", nullable=False, example=0.0)
            for column in range(X.shape[1])
        )
        sample = Sample(
            fields,
            (0,) * len(fields),
            2,
            output=DEFAULT,
            matrix=X,
            outcome=y,
            weight=np.ones(len(y)),
        )
        encoding = tree_encoding(sample, find_codes=False)
        shape = {"max_depth": self.depth, "learning_rate": 0.1, "min_data_in_leaf": 10}
        self.encoder_, self.booster_ = encoding.encoder, start_booster(encoding, shape, threads=1)
        grow(self.booster_, rounds=100)
        return self

    def predict(self, X: Floats) -> Booleans:
        return np.asarray(self.booster_.predict(self.encoder_.transform(X), num_threads=1)) > 0.5


@dataclass(repr=False, eq=False)
class Logistic(BaseEstimator):
    """The product's logistic regression on a bare matrix."""

    C: float = 1.0

    def fit(self, X: Floats, y: Integers) -> Self:
        self.line_ = fit_logistic(X, y, np.ones(len(y)), ridge=1 / self.C)
        return self

    def predict(self, X: Floats) -> Booleans:
        return X @ self.line_.coefficients + self.line_.intercept > 0


def search(estimator: Any, **grid: list[Any]) -> Search:
    return Search(estimator, list(ParameterGrid(grid)), f_score, inner_folds=5)


SEARCHES = {
    "GBDT": search(Trees(), depth=[2, 4]),
    "LR": search(Logistic(), C=[0.1, 1, 10]),
    "SVM": search(GaussianSVM(n_landmarks=150, tol=1e-3), C=[1, 10]),
    "LR, untuned": search(Logistic()),
    "SVM, untuned": search(GaussianSVM(n_landmarks=150, tol=1e-3)),
}


def main() -> None:
    options = parser(__doc__).parse_args()
    print_header("Precision / recall / F, in percent.", ["Table", "Folds", *SEARCHES])
    mean_f = {}
    for table in CLAIMS:
        rows = credit(options.data, table)
        scores = np.empty((len(OUTER_FOLDS), len(SEARCHES), 3))
        for row, count in zip(scores, OUTER_FOLDS, strict=True):
            for cell, candidate in zip(row, SEARCHES.values(), strict=True):
                fits = [candidate.run(*split) for split in folds(rows, count)]
                cell[:] = [np.mean([m(*fit) for fit in fits]) for m in (precision, recall, f_score)]
            cells = (" / ".join(f"{100 * value:.1f}" for value in cell) for cell in row)
            print_row([table, str(count), *cells])
        mean_f[table] = dict(zip(SEARCHES, scores[:, :, 2].mean(axis=0), strict=True))

    print_header(
        "GBDT's mean F relative to each baseline's.",
        ["Table", "Baseline", "Paper", "Ours, baseline tuned", "Ours, baseline untuned"],
    )
    for table, claims in CLAIMS.items():
        f = mean_f[table]
        for name, claim in claims.items():
            gains = (f["GBDT"] / f[baseline] - 1 for baseline in (name, f"{name}, untuned"))
            print_row([table, name, claim, *(f"{gain:+.1%}" for gain in gains)])


if __name__ == "__main__":
    main()
