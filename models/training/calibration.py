"""From a model's raw margins to log-odds, fitted on rows that the model did not learn from."""

from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.training.links import FITTERS, MARGIN_RIDGE, TuningOutcomes

# This is worth a handful of rows, which keeps a perfectly separated sample's PDs off 0 and 1.
_SLOPE_RIDGE = 2.0


@dataclass(frozen=True)
class Calibration:
    """log-odds = margins @ weights + shift"""

    weights: Floats
    shift: Floats

    def __call__(self, margins: Floats) -> Floats:
        return margins @ self.weights + self.shift

    @property
    def slope(self) -> float:
        """The single slope of a calibration from `calibrate_log_odds`."""
        return float(self.weights[0, 0])


def calibrate_log_odds(margins: Floats, rows: TuningOutcomes) -> Calibration:
    """Fit one slope and a shift to margins that are log-odds already. This keeps their order."""
    (slope,), shift = FITTERS[rows.output.link].mixture([margins], rows, np.ones(1), _SLOPE_RIDGE)
    return Calibration(slope * np.eye(rows.output.width), shift)


def calibrate_planes(margins: Floats, rows: TuningOutcomes) -> Calibration:
    """Fit a regression on all of an SVM's planes, whose scales and signs mean nothing."""
    mean = np.average(margins, axis=0, weights=rows.weight)
    # One scale for all planes: magnifying a nearly flat one would not carry over to the refit.
    spread = np.sqrt(np.average((margins - mean) ** 2, axis=0, weights=rows.weight).mean())
    spread = max(spread, 1e-9)
    standard = (margins - mean) / spread
    fitter = FITTERS[rows.output.link]
    [(weights, shift)] = fitter.regressions(standard, rows, [MARGIN_RIDGE])
    return Calibration(weights / spread, shift - mean @ weights / spread)
