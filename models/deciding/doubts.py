"""Values unlike any that the model learned from. They are scored, but never approved."""

import math

import numpy as np

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.features.contract import usual_range
from riskplane.models.features.schema import Field, InputSchema


class DoubtFinder:
    def __init__(self, schema: InputSchema) -> None:
        self._fields = schema.fields
        self._low, self._high = np.array([usual_range(field) for field in schema.fields]).T
        self._nullable = np.array([field.nullable for field in schema.fields])
        self._special_codes = {
            column: field.special_codes
            for column, field in enumerate(schema.fields)
            if field.special_codes
        }

    def find(self, matrix: Floats) -> Booleans:
        """(rows, fields): which cells are doubtful."""
        usual = (self._low <= matrix) & (matrix <= self._high) | np.isnan(matrix) & self._nullable
        for column, codes in self._special_codes.items():
            for code in codes:
                usual[:, column] |= matrix[:, column] == code
        return ~usual

    def warnings(self, matrix: Floats, doubtful: Booleans) -> dict[int, list[str]]:
        """A sentence for each doubtful cell, by row."""
        warnings: dict[int, list[str]] = {}
        rows, columns = doubtful.nonzero()
        cells = zip(rows.tolist(), columns.tolist(), matrix[rows, columns].tolist(), strict=True)
        for row, column, cell in cells:
            field = self._fields[column]
            warnings.setdefault(row, []).append(f"'{field.name}' {_doubt(field, cell)}.")
        return warnings


def _doubt(field: Field, cell: float) -> str:
    if math.isnan(cell):
        return "is null, which it never was in training"
    if field.kind == "category":
        return "holds a category that training never saw"
    if field.minimum is None or field.maximum is None:
        return "is a number, where training saw only special codes"
    return f"is far outside the training range, {field.minimum:g} to {field.maximum:g}"
