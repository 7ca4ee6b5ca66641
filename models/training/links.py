"""The fits that differ by link: logistic regression for one log-odds, softmax for several."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from riskplane.models.arrays import Floats, Integers, Outcomes
from riskplane.models.estimators.logistic import Line, fit_logistic, fit_multinomial
from riskplane.models.fields.shapes import Shape
from riskplane.models.outputs.base import Link, Output
from riskplane.models.roles.leaking_pairs import LeakingPair, find_leaking_pairs
from riskplane.models.sampling.sample import Sample
from riskplane.models.training.shaping import find_shapes

# This is worth a handful of rows, which keeps a perfectly separated sample off 0 and 1.
MARGIN_RIDGE = 0.3

Coefficients = tuple[Floats, Floats]
"""Weights, and an intercept for each of the output's log-odds."""


class TuningOutcomes(NamedTuple):
    outcome: Outcomes
    weight: Floats
    output: Output

    def log_loss(self, log_odds: Floats) -> float:
        losses = self.output.row_losses(log_odds, self.outcome)
        return float(np.average(losses, weights=self.weight))


_Rows = Sample | TuningOutcomes


class Fitter(ABC):
    max_nested_units: int
    """Nested cross-validation is affordable below this many borrowers."""
    finds_codes = False
    """Whether trees may also read a number as a code, by its residual log-odds."""
    has_auc = False
    """Whether the outcome is good or bad, so that the cost of a shape can be measured in AUC."""

    @abstractmethod
    def regressions(
        self, columns: Floats, rows: _Rows, ridges: Iterable[float], signs: Integers | None = None
    ) -> Iterator[Coefficients]:
        """Fit a regression under each ridge penalty. `signs` are monotonic constraints."""

    @abstractmethod
    def mixture(
        self, members: list[Floats], rows: _Rows, prior: Floats, ridge: float
    ) -> Coefficients:
        """Fit the weights a >= 0 and the shift of log-odds = sum_m a_m members_m + shift.

        The ridge pulls the weights toward `prior`.
        """

    def shapes(self, sample: Sample) -> dict[str, Shape]:
        """Find each field's monotonic constraint, if the link has one log-odds to constrain."""
        return {}

    def leaking_pairs(self, sample: Sample, known: Sequence[str], seed: int) -> list[LeakingPair]:
        """Find the pairs of fields that give the outcome away, if the link has such a test."""
        return []


class _Logit(Fitter):
    max_nested_units = 2_500
    finds_codes = True
    has_auc = True

    def regressions(
        self, columns: Floats, rows: _Rows, ridges: Iterable[float], signs: Integers | None = None
    ) -> Iterator[Coefficients]:
        line = None
        for ridge in ridges:  # Each fit starts from the last.
            line = fit_logistic(columns, rows.outcome, rows.weight, ridge, signs, start=line)
            yield line.coefficients[:, None], np.array([line.intercept])

    def mixture(
        self, members: list[Floats], rows: _Rows, prior: Floats, ridge: float
    ) -> Coefficients:
        columns, rising = np.hstack(members), np.ones(len(members), dtype=np.int64)
        start = Line(prior, 0.0)
        line = fit_logistic(
            columns, rows.outcome, rows.weight, ridge, rising, centre=prior, start=start
        )
        return line.coefficients, np.array([line.intercept])

    def shapes(self, sample: Sample) -> dict[str, Shape]:
        return dict(zip((field.name for field in sample.fields), find_shapes(sample), strict=True))

    def leaking_pairs(self, sample: Sample, known: Sequence[str], seed: int) -> list[LeakingPair]:
        return find_leaking_pairs(sample, known, seed)


class _FractionalLogit(_Logit):
    """The same fits take a rate for an outcome. The tests that rest on an AUC do not."""

    has_auc = False

    def leaking_pairs(self, sample: Sample, known: Sequence[str], seed: int) -> list[LeakingPair]:
        return []


class _Softmax(Fitter):
    max_nested_units = 1_000  # A fit costs about one logistic fit for each class.

    def regressions(
        self, columns: Floats, rows: _Rows, ridges: Iterable[float], signs: Integers | None = None
    ) -> Iterator[Coefficients]:
        return (fit_multinomial(columns, rows.outcome, rows.weight, ridge) for ridge in ridges)

    def mixture(
        self, members: list[Floats], rows: _Rows, prior: Floats, ridge: float
    ) -> Coefficients:
        count, classes = len(members), members[0].shape[1]
        stacked = np.stack(members, axis=2)
        truth, weight = np.eye(classes)[rows.outcome], rows.weight
        centre = np.append(prior, np.zeros(classes))
        penalty = np.append(np.full(count, ridge), np.full(classes, MARGIN_RIDGE))

        def objective(point: Floats) -> tuple[float, Floats]:
            log_probability = log_softmax(stacked @ point[:count] + point[count:], axis=1)
            residual = weight[:, None] * (np.exp(log_probability) - truth)
            value = penalty @ (point - centre) ** 2 / 2 - weight @ (truth * log_probability).sum(1)
            gradient = np.append(np.tensordot(residual, stacked), residual.sum(axis=0))
            return value, gradient + penalty * (point - centre)

        bounds = [(0, None)] * count + [(None, None)] * classes
        point = minimize(objective, centre, jac=True, method="L-BFGS-B", bounds=bounds).x
        return point[:count], point[count:]


FITTERS: dict[Link, Fitter] = {
    "logit": _Logit(),
    "fractional_logit": _FractionalLogit(),
    "softmax": _Softmax(),
}
