"""Moved."""

from riskplane.models.metrics.backtests import *  # noqa: F403
