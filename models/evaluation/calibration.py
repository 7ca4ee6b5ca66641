"""Moved."""

from riskplane.models.metrics.calibration import *  # noqa: F403
