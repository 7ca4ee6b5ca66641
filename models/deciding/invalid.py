"""Values that no rule may decide on: those outside a valid range, and unknown categories.

They are not made null, because `coalesce` and `is null` would then let them pass.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.deciding.inputs import Input
from riskplane.models.encoding.encoder import Encoder
from riskplane.models.encoding.value_sets import two_valued
from riskplane.models.expressions.steps import Value
from riskplane.models.fields.ranges import Range, range_text

_TEXT_CODES: Range = (0, None)
_OPEN: Range = (None, None)


class InvalidValues:
    def __init__(self, columns: Mapping[int, Input], outputs: Sequence[Value]) -> None:
        """`columns` are by their positions in the program, and `outputs` are its results."""
        checked = {at: one for at, one in columns.items() if _valid_cells(one) != _OPEN}
        self._inputs = list(checked.values())
        self._encoder = Encoder(
            [
                two_valued(
                    at, [_valid_cells(one)], 0, 1, 0, dict.fromkeys(one.field.special_codes, 0.0)
                )
                for at, one in checked.items()
            ]
        )
        self._read_by = np.array(
            [[one.name in output.reads for output in outputs] for one in self._inputs], dtype=bool
        )

    def void(self, columns: Floats, results: Floats) -> Booleans | None:
        """Make null every result that reads an invalid value.

        Return which values are invalid, as (rows, checked columns), or None if all are valid.
        """
        if not self._inputs or not (found := self._encoder.transform(columns)).any():
            return None
        invalid = found.astype(bool)
        results[invalid @ self._read_by] = np.nan
        return invalid

    def causes(self, invalid: Booleans) -> Iterator[tuple[str, str]]:
        """Yield the name of each invalid value of one row, and what is wrong with it."""
        for at in invalid.nonzero()[0].tolist():
            one = self._inputs[at]
            if one.kind == "number":
                yield one.name, f"is outside its valid range, {range_text(one.field.valid_range)}"
            elif one.allowed:
                yield one.name, "is none of its declared categories"
            else:
                yield one.name, "is much like a category that it is compared with, but not the same"


def _valid_cells(one: Input) -> Range:
    return _TEXT_CODES if one.allowed or one.named else one.field.valid_range
