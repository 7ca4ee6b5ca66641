"""Moved."""

from riskplane.models.metrics.bins import *  # noqa: F403
