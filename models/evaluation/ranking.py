"""Moved."""

from riskplane.models.metrics.collinearity import *  # noqa: F403
from riskplane.models.metrics.ranking import *  # noqa: F403
