"""The model that every reader returns, and the limits that all of them enforce."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.policy import PointsScale

MOST_BYTES = 64 * 2**20
MOST_BINS = 10_000
_LIMITS = {
    "features": 2_000,
    "categories in a feature": 100_000,
    "categories in a tree": 10_000_000,
    "trees": 10_000,
    "nodes": 1_000_000,
    "levels in a tree": 64,
    "bins": MOST_BINS,
    "levels of XML": 64,
    "XML elements": 1_000_000,
    "derived fields for one characteristic": 8,
    "predicates times values": 20_000_000,  # Each value that a field names is tried on each.
}

IMPORTED_FROM = "imported_from"
"""The parameter that marks a model which Riskplane did not train."""


@dataclass(frozen=True)
class Incumbent:
    model: CreditModel
    algorithm: str
    """The key of the catalog's nearest family."""
    parameters: dict[str, Any]
    warnings: Sequence[str] = ()
    scale: PointsScale | None = None
    """The scale of a scorecard's points."""
    scale_is_assumed: bool = False
    points_rounding: float = 0.0
    """Half the last digit of a card's points."""
    predicts_good: bool = False
    """Whether the file's log-odds were those of repaying. The model's are always of default."""
    keeps_shapes: bool = False
    provenance: dict[str, Any] = field(default_factory=dict)
    """An artifact's seed and libraries."""


def check_limit(count: int, what: str) -> None:
    if count > (most := _LIMITS[what]):
        raise InputError(f"The model file is past the limit of {most:,} {what}.")


def rounding_of(numbers: Any) -> float:
    """Return half the last decimal place that the numbers use, or 0 if they are not rounded."""
    for decimals in range(7):
        if np.allclose(np.round(numbers, decimals), numbers, rtol=1e-14, atol=0):
            return 0.5 * 10.0**-decimals
    return 0.0


def largest_below(conditions: NDArray[np.float32]) -> Floats:
    """Return the float64 t for which x <= t exactly when float32(x) < condition.

    x rounds down until halfway from the float32 before the condition. A tie goes to the even one.
    """
    before = np.nextafter(conditions, np.float32(-np.inf))
    halfway = (before.astype(np.float64) + conditions) / 2
    tie_is_below = halfway.astype(np.float32) < conditions
    return np.where(tie_is_below, halfway, np.nextafter(halfway, -np.inf))
