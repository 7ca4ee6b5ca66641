"""The field matrix, turned into the columns that an estimator reads.

Every encoded column is a function of one field. That is what lets a contribution be traced back
to the applicant's own fields, whatever the estimator.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled

# A mode's position is its code in artifacts: add new ones at the end.
MODES = ("identity", "linear", "steps")
IDENTITY, LINEAR, STEPS = range(3)


@dataclass(frozen=True, eq=False)
class EncodedColumn:
    """One encoded column.

    Null becomes `missing`, and a key of `exact` (a category's or a special code) its entry.
    Any other x depends on the mode:

        identity   x
        linear     np.interp(x, knots, values)
        steps      values[np.searchsorted(knots, x, side="right")], a constant if no knots
    """

    field: int
    mode: Literal["identity", "linear", "steps"]
    knots: Floats
    values: Floats
    missing: float
    exact: Mapping[float, float] = dataclass_field(default_factory=dict)

    def __post_init__(self) -> None:
        knots, values = np.asarray(self.knots), np.asarray(self.values)
        if self.field < 0 or self.mode not in MODES:
            raise ValueError(f"no column can have field {self.field} and mode {self.mode!r}")
        if np.isnan([*knots, *self.exact]).any() or (knots[1:] < knots[:-1]).any():
            raise ValueError("a column's knots must ascend, and no knot or exact key may be NaN")
        if self.mode == "linear" and not len(values) == len(knots) > 0:
            raise ValueError("a linear column needs at least one knot, and a value for each")
        if self.mode == "steps" and len(values) != len(knots) + 1:
            raise ValueError("a column of steps needs one more value than knots")


class Encoder:
    def __init__(self, columns: Sequence[EncodedColumn]) -> None:
        self.columns = tuple(columns)
        self.fields: Integers = np.array([column.field for column in columns], dtype=np.int64)
        self.fields_needed = int(self.fields.max(initial=-1)) + 1
        self._layout, self._numbers = _pack(self.columns)

    def transform(self, matrix: Floats) -> Floats:
        """Map a (rows, fields) matrix to (rows, columns)."""
        matrix = np.ascontiguousarray(matrix, dtype=np.float64)
        if matrix.ndim != 2 or matrix.shape[1] < self.fields_needed:
            raise ValueError(f"expected rows of {self.fields_needed} fields, not {matrix.shape}")
        encoded = np.empty((len(matrix), len(self.columns)))
        _encode(matrix, self._layout, self._numbers, encoded)
        return encoded

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"layout": self._layout, "numbers": self._numbers}

    @classmethod
    def from_arrays(cls, layout: Integers, numbers: Floats) -> Self:
        """Rebuild each column, so that stored arrays pass the checks that new columns do."""
        columns = []
        for field, mode, *bounds in layout.tolist():
            _, missing, knots, values, keys, entries, _ = np.split(numbers, bounds)
            exact = dict(zip(keys.tolist(), entries.tolist(), strict=True))
            name: Any = dict(enumerate(MODES)).get(mode)
            columns.append(EncodedColumn(field, name, knots, values, missing.item(), exact))
        encoder = cls(columns)
        stored = zip((layout, numbers), encoder.arrays().values(), strict=True)
        if any((a.shape, a.tobytes()) != (b.shape, b.tobytes()) for a, b in stored):
            raise ValueError("an encoder's layout does not describe its numbers")
        return encoder


def _pack(columns: Sequence[EncodedColumn]) -> tuple[Integers, Floats]:
    """Return all the columns' numbers end to end, and a row of `layout` for each column.

    The row holds its field, its mode, where its missing value, knots, values, exact keys and
    exact entries start, and where the last of those end.
    """
    layout = np.empty((len(columns), 8), dtype=np.int64)
    numbers: list[float] = []
    for row, column in zip(layout, columns, strict=True):
        keys = sorted(column.exact)
        entries = [column.exact[key] for key in keys]
        bounds = [len(numbers)]
        for part in ([column.missing], column.knots, column.values, keys, entries):
            numbers.extend(part)
            bounds.append(len(numbers))
        row[:] = [column.field, MODES.index(column.mode), *bounds]
    return layout, np.array(numbers, dtype=np.float64)


@compiled()
def _count_up_to(numbers: Floats, start: int, stop: int, x: float) -> int:
    """Count the ascending numbers[start:stop] that are at most x, by binary search."""
    position, left = start, stop - start
    while left > 0:
        # This is branchless, since the processor would mispredict a branch half the time.
        step = (left + 1) >> 1
        position += step * (numbers[position + step - 1] <= x)
        left >>= 1
    return position - start


@compiled(error_model="numpy")
def _encode(matrix: Floats, layout: Integers, numbers: Floats, encoded: Floats) -> None:
    for row in range(len(matrix)):
        for column in range(len(layout)):
            x, mode = matrix[row, layout[column, 0]], layout[column, 1]
            missing, knots, values = layout[column, 2], layout[column, 3], layout[column, 4]
            keys, entries = layout[column, 5], layout[column, 6]
            key = _count_up_to(numbers, keys, entries, x) - 1
            passed = _count_up_to(numbers, knots, values, x)
            if np.isnan(x):
                value = numbers[missing]
            elif key >= 0 and numbers[keys + key] == x:
                value = numbers[entries + key]
            elif mode == IDENTITY:
                value = x
            elif mode == STEPS or passed == 0:
                value = numbers[values + passed]
            elif knots + passed == values:
                value = numbers[values + passed - 1]
            else:
                x0, x1 = numbers[knots + passed - 1], numbers[knots + passed]
                y0, y1 = numbers[values + passed - 1], numbers[values + passed]
                value = y0 + (y1 - y0) * ((x - x0) / (x1 - x0))
            encoded[row, column] = value
