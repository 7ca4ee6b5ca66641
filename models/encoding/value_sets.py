"""Sets of a field's values as encoded columns, so that one compiled pass looks up every cell."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from pydantic import BaseModel, ConfigDict

from riskplane.models.encoding.encoder import EncodedColumn
from riskplane.models.fields.schema import Field, Range, closed


def two_valued(
    field: int,
    ranges: Iterable[Range],
    inside: float,
    outside: float,
    null: float,
    exact: Mapping[float, float],
) -> EncodedColumn:
    """Encode `inside` within the ascending ranges, and else `outside`. `exact` overrules both."""
    knots = []
    for low, high in map(closed, ranges):
        if low <= high:
            knots += [low, math.nextafter(high, math.inf)]
    values = np.resize([outside, inside], len(knots) + 1).astype(np.float64)
    return EncodedColumn(field, "steps", np.array(knots), values, null, exact)


class SafestValues(BaseModel):
    """The values of a field that carry the least risk, as they stand in the field matrix."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    best: float | None
    """One value that stands for them all. None is null."""
    ranges: tuple[Range, ...] = ()
    """Ranges of amounts, in ascending order."""
    values: tuple[float, ...] = ()
    """Categories and codes, special ones included."""
    null: bool = False

    def indicator(self, position: int, field: Field) -> EncodedColumn:
        """Return a column that is 1 at these values of the field, and 0 at any other."""
        exact = dict.fromkeys(field.special_codes, 0.0) | dict.fromkeys(self.values, 1.0)
        return two_valued(position, self.ranges, 1, 0, self.null, exact)
