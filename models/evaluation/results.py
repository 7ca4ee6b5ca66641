"""Moved."""

from riskplane.models.metrics.results import *  # noqa: F403
