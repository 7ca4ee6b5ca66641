"""Moved."""

from riskplane.models.metrics.ranking import *  # noqa: F403
from riskplane.models.outputs.default import *  # noqa: F403
