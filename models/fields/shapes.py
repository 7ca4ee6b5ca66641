"""Shapes, or monotonic constraints: how PD may move with one field while the others stay fixed."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from riskplane.models.arrays import Floats, Integers
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.spelling import category_key
from riskplane.models.wording import number_text

Trend = Literal["increasing", "decreasing", "peak", "valley"]

SLOPES: dict[str, tuple[int, ...]] = {
    "increasing": (1,),
    "decreasing": (-1,),
    "peak": (1, -1),
    "valley": (-1, 1),
}
"""The sign of PD's slope against a number, or the signs before and after the turning point."""


class Shape(BaseModel):
    """A monotonic constraint on a field's ordinary values. Null and special codes are exempt."""

    model_config = ConfigDict(frozen=True)

    shape: Trend | Literal["ordered", "unused", "free"]
    turn: float | None = None
    """The turning point of a peak or a valley."""
    order: tuple[str, ...] | tuple[float, ...] | None = None
    """Safest first: the categories, or the values of a number that is really a code."""
    stated: bool = False
    """Whether the analyst gave it. Otherwise it comes from the training rows."""
    weak: bool = False
    """Whether those rows only lean this way, so that the analyst should confirm it."""

    def ordered_values(self, field: Field) -> Floats:
        """Return `order` as values of the field matrix."""
        if field.kind == "number":
            return np.array(self.order, dtype=np.float64)
        return np.array([field.category_codes[category_key(name)] for name in self.order or ()])

    def monotonic_runs(self, field: Field, values: Floats) -> list[Floats]:
        """Split these ordinary values into runs, along each of which PD may never fall.

        An unused field gives its values in both directions, and a free one gives no run.
        """
        values = np.unique(values)
        if self.shape == "ordered":
            ordered = self.ordered_values(field)
            return [ordered[np.isin(ordered, values)]]
        if self.shape == "unused":
            return [values, values[::-1]]
        if self.shape == "free":
            return []
        sides = [values]
        if self.turn is not None:
            values = np.union1d(values, [self.turn])
            sides = [values[values <= self.turn], values[values >= self.turn]]
        return [side[::slope] for side, slope in zip(sides, SLOPES[self.shape], strict=True)]

    def bin_of_turn(self, values: Floats, bins: Integers) -> int:
        """Return the turning point's bin, given the bin of each of these ascending values."""
        return 0 if self.turn is None else int(bins[np.searchsorted(values, self.turn)])

    def nearest(self, risks: Floats, weight: Floats, turn: int = 0) -> Floats:
        """Fit this shape to the bins' risks by isotonic regression, turning at bin `turn`."""
        from scipy.optimize import isotonic_regression  # Reading a file must not wait for SciPy.

        if self.shape == "free":
            return risks
        slope = SLOPES.get(self.shape, (1,))[0]
        if self.turn is None:
            return isotonic_regression(risks, weights=weight, increasing=slope > 0).x
        # Each side is fitted up to the turn, which then takes the more extreme of its two fits.
        up = isotonic_regression(slope * risks[: turn + 1], weights=weight[: turn + 1]).x
        down = isotonic_regression(slope * risks[turn:], weights=weight[turn:], increasing=False).x
        return slope * np.concatenate([up[:-1], [max(up[-1], down[0])], down[1:]])

    def phrase(self, quantity: str = "PD") -> str:
        turn = number_text(self.turn or 0)
        return {
            "increasing": f"{quantity} rises with it",
            "decreasing": f"{quantity} falls as it rises",
            "peak": f"{quantity} is highest at {turn}",
            "valley": f"{quantity} is lowest at {turn}",
            "ordered": f"{quantity} follows the order of its values",
            "unused": "No real trend, so its value is left out",
            "free": "Left free, so nothing is guaranteed",
        }[self.shape]
