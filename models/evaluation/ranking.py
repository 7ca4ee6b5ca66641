"""Moved."""

from riskplane.models.metrics.ranking import *  # noqa: F403
