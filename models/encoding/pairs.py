"""Pairs of number fields, as further columns for trees.

A tree splits on one column at a time, so it needs many splits to draw a diagonal. A *pair*, the
difference or the ratio of two fields, gives it the diagonal as a column.
"""

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled

# A rule's position is its code in artifacts: add new ones at the end.
RULES = ("difference", "ratio")
DIFFERENCE, RATIO = range(2)

NO_PAIRS: Integers = np.empty((0, 3), dtype=np.int64)
NO_PAIR_MEDIANS: Floats = np.empty((0, 2))


@compiled(error_model="numpy")
def compare(a: float, b: float, rule: int) -> float:
    """Return a - b, or a / (|a| + |b|), which sorts as a / b does but is finite at b = 0."""
    return a - b if rule == DIFFERENCE else a / (abs(a) + abs(b))


@compiled()
def _widen(columns: Floats, pairs: Integers) -> Floats:
    rows, width = columns.shape
    wider = np.empty((rows, width + len(pairs)))
    for row in range(rows):
        for column in range(width):
            wider[row, column] = columns[row, column]
        for pair in range(len(pairs)):
            a, b = columns[row, pairs[pair, 0]], columns[row, pairs[pair, 1]]
            wider[row, width + pair] = compare(a, b, pairs[pair, 2])
    return wider


def with_pairs(columns: Floats, pairs: Integers) -> Floats:
    """Append a column for each of `pairs`: a first column, a second column and a rule."""
    return _widen(columns, pairs) if len(pairs) else columns
