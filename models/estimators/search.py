"""Fits of one SVM under many settings, doing once what the settings have in common."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import BaseSVM
from riskplane.models.numerics.design import Design


def margins_over_grid(
    estimator: BaseSVM,
    settings: Sequence[Mapping[str, Any]],
    X: ArrayLike,
    y: ArrayLike,
    X_new: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> list[Floats]:
    """`clone(estimator).set_params(**setting).fit(X, y).margins(X_new)` for each setting."""
    fits = fit_over_grid(estimator, settings, X, y, X_new, sample_weight)
    by_position = {position: margins for position, _, margins in fits}
    return [by_position[position] for position in range(len(settings))]


def fit_over_grid(
    estimator: BaseSVM,
    settings: Sequence[Mapping[str, Any]],
    X: ArrayLike,
    y: ArrayLike,
    X_new: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> Iterator[tuple[int, BaseSVM, Floats]]:
    """Each setting's position, fitted model and margins on `X_new`, in the cheapest order.

    Settings share landmarks, kernel maps, Gram matrices and warm starts wherever they can.
    """
    models: list[BaseSVM] = [clone(estimator).set_params(**setting) for setting in settings]
    checker = clone(estimator)
    sample = checker._check_sample(X, y, sample_weight)
    new_rows = validate_data(checker, X_new, dtype=np.float64, reset=False)

    groups: dict[Any, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, model in enumerate(models):
        model.check_parameters()
        model._check_size(sample)
        model.n_features_in_ = checker.n_features_in_
        landmark_key = (model.kernel, model.landmarks, model.n_landmarks, model.random_state)
        groups[landmark_key][model.gamma].append(position)

    for by_gamma in groups.values():
        first_of_each = [models[positions[0]] for positions in by_gamma.values()]
        landmarks = first_of_each[0]._choose_landmarks(sample)
        for first, positions in zip(first_of_each, by_gamma.values(), strict=True):
            training = first._training_set(sample, landmarks)
            new_design = Design(training.design.feature_map, new_rows)
            for position in positions:
                planes = models[position]._fit_on(training)
                yield position, models[position], new_design.times(planes)
            del training, new_design  # before the next pair is built
