"""Sets of a field's values as encoded columns, so that one compiled pass looks up every cell."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from riskplane.models.encoding.encoder import EncodedColumn
from riskplane.models.fields.ranges import Range, closed


def two_valued(
    field: int,
    ranges: Iterable[Range],
    inside: float,
    outside: float,
    null: float,
    exact: Mapping[float, float],
) -> EncodedColumn:
    """`inside` within any of the ascending ranges, else `outside`. `exact` overrules both."""
    knots = []
    for low, high in map(closed, ranges):
        if low <= high:
            knots += [low, math.nextafter(high, math.inf)]
    values = np.resize([outside, inside], len(knots) + 1).astype(np.float64)
    return EncodedColumn(field, "steps", np.array(knots), values, null, exact)
