"""The model that every reader returns, and the limits that all of them enforce."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from riskplane.models.arrays import Floats
from riskplane.models.components.trees import TreeComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.policy import PointsScale

MOST_BYTES = 64 * 2**20
MOST_FEATURES = 2_000
MOST_CATEGORIES = 100_000
MOST_TREES = 10_000
MOST_NODES = 1_000_000
MOST_DEPTH = 64
MOST_BINS = 10_000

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


def check_limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"The model file is past the limit of {most:,} {what}.")


def check_trees(component: TreeComponent) -> None:
    trees = len(component.tree_splits)
    check_limit(trees, MOST_TREES, "trees")
    check_limit(2 * len(component.thresholds) + trees, MOST_NODES, "nodes")
    children = iter(component.children.tolist())
    for splits in component.tree_splits.tolist():
        depths = [0] * (2 * splits + 1)
        for split in range(splits):
            left, right = next(children)
            depths[left] = depths[right] = depths[split] + 1
        check_limit(max(depths), MOST_DEPTH, "levels in a tree")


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


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """Turn whatever error a truncated or edited file causes in its reader into an InputError."""
    try:
        yield
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"]))[:200], first["msg"]]))
        raise InputError(f"The file is not a sound {what}: {cause}.") from None
    except KeyError as error:
        raise InputError(f"The file is not a sound {what}: it lacks {error}.") from None
    except (ValueError, IndexError, TypeError, OverflowError) as error:
        raise InputError(f"The file is not a sound {what}: {str(error)[:200]}.") from None
