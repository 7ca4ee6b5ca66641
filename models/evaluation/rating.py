"""Moved."""

from riskplane.models.outputs.rating import *  # noqa: F403
