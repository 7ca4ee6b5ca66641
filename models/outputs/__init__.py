"""The kinds of thing that a model can predict: one `Output` for each, in a module of its own."""

from collections.abc import Mapping
from typing import Any

from riskplane.models.outputs.base import NoPD, Output
from riskplane.models.outputs.default import DEFAULT, BinaryMetrics
from riskplane.models.outputs.loss_rate import LOSS_RATE, LossRateMetrics
from riskplane.models.outputs.rating import RatingMetrics, RatingOutput

__all__ = ["DEFAULT", "AnyMetrics", "NoPD", "Output", "output_for"]

AnyMetrics = BinaryMetrics | RatingMetrics | LossRateMetrics
"""A version's stored metrics. Their fields tell the kinds apart."""


def output_for(options: Mapping[str, Any]) -> Output:
    """Return the output that a job's options or an artifact's manifest ask for."""
    if options.get("predicts") == LOSS_RATE.kind:
        return LOSS_RATE
    if (grades := options.get("grades")) is not None:
        return RatingOutput(tuple(map(str, grades)))
    return DEFAULT
