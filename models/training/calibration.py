"""From a model's raw margins to log-odds, fitted on rows that the model did not learn from."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from riskplane.models.arrays import Floats, Integers
from riskplane.models.estimators.logistic import Line, fit_logistic, fit_multinomial, softplus

# Each is worth a handful of rows: enough to keep a perfectly separated sample's PDs off 0 and 1.
_SLOPE_RIDGE = 2.0
_MARGIN_RIDGE = 0.3


@dataclass(frozen=True)
class TuningOutcomes:
    outcome: Integers
    weight: Floats
    outputs: int

    def log_loss(self, log_odds: Floats) -> float:
        if self.outputs == 1:
            losses = softplus(log_odds[:, 0]) - self.outcome * log_odds[:, 0]
        else:
            losses = -log_softmax(log_odds, axis=1)[np.arange(len(log_odds)), self.outcome]
        return float(np.average(losses, weights=self.weight))


@dataclass(frozen=True)
class Calibration:
    """log-odds = margins @ weights + shift"""

    weights: Floats
    shift: Floats

    def __call__(self, margins: Floats) -> Floats:
        return margins @ self.weights + self.shift

    @property
    def slope(self) -> float:
        """Of a calibration from `calibrate_log_odds`."""
        return float(self.weights[0, 0])


def calibrate_log_odds(margins: Floats, rows: TuningOutcomes) -> Calibration:
    """One slope and a shift, for margins that are meant as log-odds already. Keeps their order."""
    (slope,), shift = fit_mixture([margins], rows, np.ones(1), _SLOPE_RIDGE)
    return Calibration(slope * np.eye(rows.outputs), shift)


def calibrate_planes(margins: Floats, rows: TuningOutcomes) -> Calibration:
    """Logistic regression on all of an SVM's planes, whose scales and signs mean nothing."""
    mean = np.average(margins, axis=0, weights=rows.weight)
    # One scale for all planes: magnifying a nearly flat one would not carry over to the refit.
    spread = np.sqrt(np.average((margins - mean) ** 2, axis=0, weights=rows.weight).mean())
    spread = max(spread, 1e-9)
    standard = (margins - mean) / spread
    if rows.outputs == 1:
        line = fit_logistic(standard, rows.outcome, rows.weight, _MARGIN_RIDGE)
        weights, shift = line.coefficients[:, None], np.array([line.intercept])
    else:
        weights, shift = fit_multinomial(standard, rows.outcome, rows.weight, _MARGIN_RIDGE)
    return Calibration(weights / spread, shift - mean @ weights / spread)


def fit_mixture(
    members: list[Floats], rows: TuningOutcomes, prior: Floats, ridge: float
) -> tuple[Floats, Floats]:
    """The weights a >= 0 and the shift of log-odds = sum_m a_m members_m + shift.

    The ridge pulls the weights toward `prior`.
    """
    count = len(members)
    if rows.outputs == 1:
        line = fit_logistic(
            np.hstack(members),
            rows.outcome,
            rows.weight,
            ridge,
            signs=np.ones(count, dtype=np.int64),
            centre=prior,
            start=Line(prior, 0.0),
        )
        return line.coefficients, np.array([line.intercept])

    stacked = np.stack(members, axis=2)
    truth = np.eye(rows.outputs)[rows.outcome]
    centre = np.append(prior, np.zeros(rows.outputs))
    penalty = np.append(np.full(count, ridge), np.full(rows.outputs, _MARGIN_RIDGE))

    def objective(point: Floats) -> tuple[float, Floats]:
        log_probability = log_softmax(stacked @ point[:count] + point[count:], axis=1)
        residual = rows.weight[:, None] * (np.exp(log_probability) - truth)
        value = penalty @ (point - centre) ** 2 / 2 - rows.weight @ (truth * log_probability).sum(1)
        gradient = np.append(np.tensordot(residual, stacked), residual.sum(axis=0))
        return value, gradient + penalty * (point - centre)

    bounds = [(0, None)] * count + [(None, None)] * rows.outputs
    point = minimize(objective, centre, jac=True, method="L-BFGS-B", bounds=bounds).x
    return point[:count], point[count:]
