"""What the nine SVMs share: checks of the input, the kernel map and scikit-learn's protocol.

Each model is a dataclass, which writes the `__init__` that scikit-learn reads its parameters from.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from riskplane.models.arrays import Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.estimators.svm_parameters import RULES, Rule, check_solver_size
from riskplane.models.numerics.design import Design, FeatureMap
from riskplane.models.numerics.kernel import cluster_centres, scale_gamma
from riskplane.models.numerics.solving import Solution


class _CheckedData(NamedTuple):
    rows: Floats
    classes: NDArray[Any]
    labels: Integers  # positions in `classes`
    weight: Floats


@dataclass(eq=False)
class TrainingSet:
    """The training rows under one feature map, with the work that other fits can reuse.

    Attributes
    ----------
    design : Design
        The features Z, of shape (n_samples, design.width). The last one is always 1.
    classes : ndarray of shape (n_classes,)
    labels : ndarray of shape (n_samples,)
        Each row's position in `classes`.
    weight : ndarray of shape (n_samples,)
    """

    design: Design
    classes: NDArray[Any]
    labels: Integers
    weight: Floats
    # Only convex problems may start from here, so that no fit depends on the one before it.
    warm_starts: dict[Any, Any] = field(default_factory=dict)

    def signs(self, label: int = 1) -> Floats:
        """Return y, of shape (n_samples,): 1 for the rows of this class and -1 for the others."""
        return np.where(self.labels == label, 1.0, -1.0)

    def class_weight(self, label: int) -> Floats:
        return self.weight * (self.labels == label)

    def class_factors(self, class_weight: Mapping[Any, float] | str | None) -> Floats:
        """Return each row's factor under scikit-learn's `class_weight`."""
        factors = compute_class_weight(
            class_weight,
            classes=self.classes,
            y=self.classes[self.labels],
            sample_weight=self.weight,
        )
        return factors[self.labels]

    @cached_property
    def class_grams(self) -> list[Floats]:
        """Z'Z over the rows of each class."""
        return [self.design.gram(self.class_weight(k)) for k in range(len(self.classes))]


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVM(ClassifierMixin, BaseEstimator, ABC):
    """A classifier made of planes in the space of a kernel.

    Parameters
    ----------
    kernel : {"rbf", "linear"}, default="rbf"
        The Gaussian kernel k(x, l) = exp(-gamma |x - l|^2), or the features as they are.
    gamma : float or "scale", default="scale"
        The kernel's coefficient. "scale" is 1 / (sum of the features' variances).
    n_landmarks : int, default=300
        The most points l that the kernel is taken against.
    landmarks : {"auto", "centres"}, default="auto"
        "auto" takes the training rows if there are at most `n_landmarks`, which is the exact model,
        and otherwise k-means centres. "centres" always takes centres.
    random_state : int, RandomState or None, default=0
        The seed for the choice of centres.

    Attributes
    ----------
    expansion_ : Expansion
        The fitted planes, with `weights` of shape (n_landmarks or n_features, n_planes).
    objective_ : float
        The objective at the solution, summed over the problems solved.
    objective_paths_ : list of ndarray of shape (n_steps,)
        For each of those problems, its objective along the solver's descent.
    n_iter_ : int
        The most iterations that any of them took.
    """

    kernel: str = "rbf"
    gamma: float | str = "scale"
    n_landmarks: int = 300
    landmarks: str = "auto"
    random_state: int | np.random.RandomState | None = 0

    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _multiclass: ClassVar[bool] = False
    _nystrom: ClassVar[bool] = False

    @abstractmethod
    def _fit_planes(self, training: TrainingSet) -> tuple[Floats, Sequence[Solution]]:
        """Return the planes, of shape (design.width, n_planes), and the solvers' solutions."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the planes, and return the estimator.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice, so weights scale the cost of the loss.
        """
        self.check_parameters()
        data = self._check_data(X, y, sample_weight)
        check_solver_size(self.get_params().get("solver"), len(data.rows))
        self._fit_on(self._training_set(data, self._choose_landmarks(data)))
        return self

    def margins(self, X: ArrayLike) -> Floats:
        """Return each plane's signed value, which is what calibration should read.

        X has shape (n_samples, n_features), and the result (n_samples, n_planes).
        """
        check_is_fitted(self, "expansion_")
        return self.expansion_.margins(validate_data(self, X, dtype=np.float64, reset=False))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Score X, of shape (n_samples, n_features).

        With two classes the result has shape (n_samples,), and is positive for `classes_[1]`. With
        more it has shape (n_samples, n_classes), and the largest wins.
        """
        votes = self._votes(self.margins(X))
        if votes.shape[1] == 2:
            return votes[:, 1] - votes[:, 0]
        return votes[:, 0] if votes.shape[1] == 1 else votes

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class of each row of X, in shape (n_samples,)."""
        decision = self.decision_function(X)
        winners = (decision > 0).astype(int) if decision.ndim == 1 else decision.argmax(axis=1)
        return self.classes_[winners]

    def check_parameters(self) -> None:
        """Raise InputError for a parameter that `fit` would refuse. Needs no data."""
        for name, value in self.get_params().items():
            if name in self._rules and not self._rules[name].allows(value):
                raise InputError(
                    f"{type(self).__name__}'s {name} must be {self._rules[name].wording}, "
                    f"not {value!r}."
                )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._multiclass
        return tags

    def _votes(self, margins: Floats) -> Floats:
        """Return a column for each class, of which the largest wins, or one whose sign decides."""
        return margins

    def _check_data(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> _CheckedData:
        rows, targets = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(targets)
        classes, labels = np.unique(targets, return_inverse=True)
        if len(classes) == 1:
            raise InputError(f"y holds only one class, {classes[0]}. At least two are needed.")
        if len(classes) > 2 and not self._multiclass:
            raise InputError(
                f"Only binary classification is supported. y holds {len(classes)} classes: "
                "use MBSVM, RHMBSVM or RSVMRHHQ."
            )
        given = np.ones(len(rows)) if sample_weight is None else sample_weight
        weight = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
        if weight.shape != (len(rows),):
            raise InputError(
                f"sample_weight has shape {weight.shape}, and there are {len(rows)} rows."
            )
        if (weight < 0).any():
            raise InputError("sample_weight holds a negative weight.")
        if len(weightless := classes[np.bincount(labels, weight) == 0]):
            raise InputError(f"sample_weight is zero for every row of class {weightless[0]}.")
        return _CheckedData(rows, classes, labels, weight)

    def _choose_landmarks(self, data: _CheckedData) -> Floats | None:
        if self.kernel == "linear":
            return None
        if self.landmarks == "auto" and np.count_nonzero(data.weight) <= self.n_landmarks:
            return np.unique(data.rows[data.weight > 0], axis=0)
        random = check_random_state(self.random_state)
        return cluster_centres(data.rows, data.weight, self.n_landmarks, random)

    def _training_set(self, data: _CheckedData, landmarks: Floats | None) -> TrainingSet:
        feature_map = FeatureMap()
        if landmarks is not None:
            scaled = isinstance(self.gamma, str)
            gamma = scale_gamma(data.rows, data.weight) if scaled else float(self.gamma)
            feature_map = (FeatureMap.nystrom if self._nystrom else FeatureMap)(landmarks, gamma)
        design = Design(feature_map, data.rows)
        return TrainingSet(design, data.classes, data.labels, data.weight)

    def _fit_on(self, training: TrainingSet) -> None:
        planes, solutions = self._fit_planes(training)
        self.classes_ = training.classes
        self.expansion_ = training.design.feature_map.expansion(planes)
        self.objective_paths_ = [np.array(solution.objectives) for solution in solutions]
        self.objective_ = sum(solution.objectives[-1] for solution in solutions)
        self.n_iter_ = max(solution.iterations for solution in solutions)
