"""Fits of one SVM under many settings, doing once what the settings have in common."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from riskplane.models.arrays import Floats
from riskplane.models.estimators.svm_base import BaseSVM
from riskplane.models.estimators.svm_parameters import check_solver_size
from riskplane.models.numerics.kernel import Expansion


def fit_over_grid(
    estimator: BaseSVM,
    settings: Sequence[Mapping[str, Any]],
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> list[BaseSVM]:
    """Return `clone(estimator).set_params(**setting).fit(X, y)` for each setting.

    Settings share landmarks, kernel maps, Gram matrices and warm starts wherever they can.
    """
    models: list[BaseSVM] = [clone(estimator).set_params(**setting) for setting in settings]
    data = clone(estimator)._check_data(X, y, sample_weight)

    groups: dict[Any, dict[Any, list[BaseSVM]]] = defaultdict(lambda: defaultdict(list))
    for model in models:
        model.check_parameters()
        check_solver_size(model.get_params().get("solver"), len(data.rows))
        validate_data(model, X, skip_check_array=True)  # records the features' count and names
        landmark_key = (model.kernel, model.landmarks, model.n_landmarks, model.random_state)
        groups[landmark_key][model.gamma].append(model)

    for by_gamma in groups.values():
        landmarks = next(iter(by_gamma.values()))[0]._choose_landmarks(data)
        for same_map in by_gamma.values():
            training = same_map[0]._training_set(data, landmarks)
            for model in same_map:
                model._fit_on(training)
            del training  # before the next map is built
    return models


def margins_over_grid(
    estimator: BaseSVM,
    settings: Sequence[Mapping[str, Any]],
    X: ArrayLike,
    y: ArrayLike,
    X_new: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> list[Floats]:
    """Return each model's (len(X_new), n_planes) margins, computing each kernel only once."""
    models = fit_over_grid(estimator, settings, X, y, sample_weight)
    by_kernel: dict[Any, dict[int, Expansion]] = defaultdict(dict)
    for position, model in enumerate(models):
        expansion = model.expansion_
        by_kernel[id(expansion.landmarks), expansion.gamma][position] = expansion

    margins: dict[int, Floats] = {}
    for expansions in by_kernel.values():
        first = next(iter(expansions))
        weights = np.hstack([expansion.weights for expansion in expansions.values()])
        intercepts = np.hstack([expansion.intercepts for expansion in expansions.values()])
        together = replace(expansions[first], weights=weights, intercepts=intercepts)
        rows = validate_data(models[first], X_new, dtype=np.float64, reset=False)
        parts = np.hsplit(together.margins(rows), len(expansions))
        margins.update(zip(expansions, parts, strict=True))
    return [margins[position] for position in range(len(models))]
