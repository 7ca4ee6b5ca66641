"""Nested selection: test rows take no part in scaling, tuning or fitting."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.papers.tables import Rows
from riskplane.models.estimators.search import fit_over_grid
from riskplane.models.estimators.svm_base import BaseSVM

Metric = Callable[[Any, Rows], float]


def accuracy(model: Any, rows: Rows) -> float:
    return float(np.mean(model.predict(rows.X) == rows.y))


def precision(model: Any, rows: Rows) -> float:
    return float(precision_score(rows.y, model.predict(rows.X), zero_division=0))


def recall(model: Any, rows: Rows) -> float:
    return float(recall_score(rows.y, model.predict(rows.X)))


def f_score(model: Any, rows: Rows) -> float:
    return float(f1_score(rows.y, model.predict(rows.X)))


def auc(model: Any, rows: Rows) -> float:
    return float(roc_auc_score(rows.y, model.decision_function(rows.X)))


def folds(rows: Rows, count: int, seed: int = 0) -> Iterator[tuple[Rows, Rows]]:
    for train, test in StratifiedKFold(count, shuffle=True, random_state=seed).split(*rows):
        yield rows.take(train), rows.take(test)


def prepared(train: Rows, test: Rows, scaler: type = StandardScaler) -> tuple[Rows, Rows]:
    """Both sets, filled with the training medians and put on the training scale."""
    steps = make_pipeline(SimpleImputer(strategy="median"), scaler()).fit(train.X)
    return Rows(steps.transform(train.X), train.y), Rows(steps.transform(test.X), test.y)


@dataclass(frozen=True)
class Search:
    estimator: Any
    settings: Sequence[dict[str, Any]]
    metric: Metric = accuracy
    inner_folds: int = 3
    scaler: type = StandardScaler
    sampler: Any = None  # an imbalanced-learn sampler, which sees only training rows

    def run(self, train: Rows, test: Rows) -> tuple[Any, Rows]:
        """The setting that does best within `train`, fitted to all of it, and `test` to suit."""
        totals = np.zeros(len(self.settings))
        if len(self.settings) > 1:
            for inner_train, inner_test in folds(train, self.inner_folds):
                models, held_out = self._fit(self.settings, inner_train, inner_test)
                totals += [self.metric(model, held_out) for model in models]
        (model,), test = self._fit([self.settings[totals.argmax()]], train, test)
        return model, test

    def _fit(
        self, settings: Sequence[dict[str, Any]], train: Rows, test: Rows
    ) -> tuple[Sequence[Any], Rows]:
        train, test = prepared(train, test, self.scaler)
        if self.sampler is not None:
            train = Rows(*self.sampler.fit_resample(*train))
        if isinstance(self.estimator, BaseSVM):
            return fit_over_grid(self.estimator, settings, *train), test
        return [clone(self.estimator).set_params(**each).fit(*train) for each in settings], test
