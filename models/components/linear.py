"""A weighted sum of encoded columns: logistic regression, scorecards and linear SVMs.

value   = sum over columns c of w_c z_c
phi_j   = sum over field j's columns of w_c (z_c - mean z_c)
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.components.component import Component
from riskplane.models.encoding.encoder import Encoder

CHUNK_ROWS = 16_384


@dataclass(frozen=True, eq=False)
class LinearComponent(Component):
    kind = "linear"
    weights: Floats
    """(columns, outputs)"""
    means: Floats
    """(columns,): each column's mean over the training applicants."""

    def __post_init__(self) -> None:
        self._require_finite_encoder()
        self._require_finite("weights", len(self.encoder.columns), None)
        self._require_finite("means", len(self.encoder.columns))

    @classmethod
    def build(
        cls, encoder: Encoder, weights: Floats, background: Floats, weight: Floats | None = None
    ) -> Self:
        """Build the component from the training field matrix, `background`, and its row weights."""
        weight = np.ones(len(background)) if weight is None else weight
        sums = np.zeros(len(encoder.columns))
        for start in range(0, len(background), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            sums += np.einsum("r,rc->c", weight[rows], encoder.transform(background[rows]))
        return cls(encoder, np.array(weights, dtype=np.float64, order="C"), sums / weight.sum())

    @cached_property
    def base(self) -> Floats:
        return (self.means[:, None] * self.weights).sum(axis=0)

    @cached_property
    def outputs(self) -> int:
        return self.weights.shape[1]

    def scaled(self, factor: float) -> Self:
        return replace(self, weights=self.weights * factor)

    def _add_values(self, encoded: Floats, values: Floats) -> None:
        _add_sums(encoded, self.weights, values)

    def _add_contributions(self, encoded: Floats, contributions: Floats) -> None:
        _add_shapley_values(encoded, self.encoder.fields, self.weights, self.means, contributions)


@compiled()
def _add_sums(encoded: Floats, weights: Floats, values: Floats) -> None:
    for row in range(len(encoded)):
        for output in range(weights.shape[1]):
            value = 0.0
            for column in range(len(weights)):
                value += weights[column, output] * encoded[row, column]
            values[row, output] += value


@compiled()
def _add_shapley_values(
    encoded: Floats, fields: Integers, weights: Floats, means: Floats, contributions: Floats
) -> None:
    for row in range(len(encoded)):
        for output in range(weights.shape[1]):
            for column in range(len(weights)):
                deviation = encoded[row, column] - means[column]
                contributions[row, output, fields[column]] += weights[column, output] * deviation
