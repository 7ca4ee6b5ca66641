"""The public tables that the experiments use, as numeric matrices."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer

from benchmarks.taiwan import TARGET
from riskplane.models.arrays import Floats, Integers

# The file, its target, the value that is class 1, and the columns that are not features.
CREDIT = {
    "Australian": ("australian", "class", "0", []),
    "German": ("german", "class", "bad", []),
    "HMEQ": ("hmeq", "BAD", "1", []),
    "Credit risk": ("credit_risk_dataset", "loan_status", "1", []),
    "Taiwan": ("taiwan", TARGET, "1", ["ID"]),
}


class Rows(NamedTuple):
    X: Floats  # categories are one-hot, and a missing number is NaN
    y: Integers

    def take(self, index: Integers) -> "Rows":
        return Rows(self.X[index], self.y[index])

    def sample(self, count: int, seed: int) -> "Rows":
        return self.take(np.random.default_rng(seed).permutation(len(self.y))[:count])

    def flipped(self, share: float, seed: int) -> "Rows":
        """The same rows, a share of them moved to another class at random."""
        random, classes = np.random.default_rng(seed), self.y.max() + 1
        chosen = random.permutation(len(self.y)) < share * len(self.y)
        return Rows(self.X, (self.y + chosen * random.integers(1, classes, len(self.y))) % classes)


def credit(folder: Path, name: str) -> Rows:
    file, target, bad, unused = CREDIT[name]
    X, labels = _read(folder / "credit" / f"{file}.csv", target, unused)
    return Rows(X, (labels == bad).to_numpy().astype(int))


def imbalanced(folder: Path, name: str) -> Rows:
    X, labels = _read(folder / "imbalanced" / f"{name}.csv", "class", [])
    return Rows(X, (labels == "positive").to_numpy().astype(int))


def multiclass(folder: Path, name: str) -> Rows:
    unused = ["TT", "SpeakerNumber", "Sex"] if name == "vowel" else []
    X, labels = _read(folder / "multiclass" / f"{name}.csv", "class", unused)
    return Rows(X, labels.rank("dense").to_numpy().astype(int) - 1)


def noise_study_tables(folder: Path, most_rows: int) -> dict[str, Rows]:
    """The credit tables, whose classes overlap, and three whose classes hardly do."""
    tables = {name: credit(folder, name) for name in CREDIT}
    tables["Breast cancer"] = Rows(*load_breast_cancer(return_X_y=True))
    tables |= {name: imbalanced(folder, name) for name in ("vehicle0", "segment0")}
    return {name: rows.sample(most_rows, seed=0) for name, rows in tables.items()}


def _read(path: Path, target: str, unused: list[str]) -> tuple[Floats, pl.Series]:
    frame = pl.read_csv(path, infer_schema_length=None, schema_overrides={target: pl.String})
    fields = frame.drop(target, *unused)
    numeric = fields.to_dummies(pl.selectors.string()).cast(pl.Float64)
    return numeric.to_numpy(order="c"), frame[target]
