"""The values at which a field is as good as it can be. They are never held against anyone."""

import math

import numpy as np
from pydantic import BaseModel, ConfigDict

from riskplane.models.features.encoder import EncodedColumn
from riskplane.models.features.schema import Field


class SafestValues(BaseModel):
    """All are values of the field matrix."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    best: float | None
    """One that stands for them all. None is null."""
    ranges: tuple[tuple[float | None, float | None], ...] = ()
    """Of amounts, ascending, with their ends. None leaves an end open."""
    values: tuple[float, ...] = ()
    """Categories and codes, special ones included."""
    null: bool = False

    def indicator(self, position: int, field: Field) -> EncodedColumn:
        """1 at these values of the field, and 0 at any other."""
        knots = []
        for low, high in self.ranges:
            knots.append(-math.inf if low is None else low)
            knots.append(math.inf if high is None else math.nextafter(high, math.inf))
        inside = np.arange(len(knots) + 1) % 2.0
        exact = dict.fromkeys(field.special_codes, 0.0) | dict.fromkeys(self.values, 1.0)
        return EncodedColumn(position, "steps", np.array(knots), inside, float(self.null), exact)
