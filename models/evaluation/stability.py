"""Moved."""

from riskplane.models.metrics.stability import *  # noqa: F403
