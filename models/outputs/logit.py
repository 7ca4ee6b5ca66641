"""What the outputs with one log-odds share: the link, and drift on the points scale."""

import numpy as np
from scipy.special import expit

from riskplane.models.arrays import Floats, Integers, Outcomes
from riskplane.models.metrics.bins import Bins
from riskplane.models.metrics.stability import Reference, Stability
from riskplane.models.outputs.base import Output
from riskplane.models.policy import PointsScale


def inverse_logit(log_odds: Floats) -> Floats:
    """Return 1 / (1 + exp(-log-odds)), held strictly between 0 and 1 in floating point."""
    return expit(np.minimum(np.maximum(log_odds, -30.0), 30.0))


class LogitOutput(Output):
    width = 1

    def predict(self, log_odds: Floats) -> Floats:
        return inverse_logit(log_odds)

    def risk(self, values: Floats) -> Floats:
        return values[:, 0]

    def base_risk(self, base: Floats) -> float:
        return float(base.sum())

    def row_losses(self, log_odds: Floats, outcome: Outcomes) -> Floats:
        # ln(1 + exp(z)) - y z, written so that it cannot overflow.
        z = log_odds[:, 0]
        return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - outcome * z

    def class_probabilities(self, predicted: Floats) -> Floats:
        return np.hstack([1 - predicted, predicted])

    def drift_scores(self, log_odds: Floats) -> Floats:
        return log_odds[:, 0]

    def drift_bins(self, scores: Floats) -> Bins:
        return Bins.of_scores(scores)

    def stability(
        self, reference: Reference, counts: Integers | Floats, scale: PointsScale
    ) -> Stability:
        stability = reference.in_points(scale).compare(counts)
        # Log-odds rise as points fall, and a chart of points should rise.
        score = stability.score.model_copy(update={"bins": stability.score.bins[::-1]})
        return stability.model_copy(update={"score": score})
