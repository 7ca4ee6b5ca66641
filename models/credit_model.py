"""The one scoring path: log-odds = an intercept + a sum of terms.

Calibration and blending are linear in the log-odds, so both are folded into the terms, and
every model's contributions are the sum of its terms'.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from riskplane.models.arrays import Floats
from riskplane.models.features.schema import InputSchema
from riskplane.models.terms.term import Term


class CreditModel:
    """Has one output, the log-odds of default, or one softmax logit for each of `grades`.

    A row's answer has the same bits alone, in any batch, and after a round trip through an
    artifact. Threads may share a model.
    """

    def __init__(
        self,
        schema: InputSchema,
        terms: Sequence[Term],
        intercept: Floats,
        grades: tuple[str, ...] | None = None,
    ) -> None:
        self.schema = schema
        self.terms = tuple(terms)
        self.intercept = np.array(intercept, dtype=np.float64)
        self.grades = grades
        self._fields = len(schema.fields)
        self._outputs = 1 if grades is None else len(grades)
        if self.intercept.shape != (self._outputs,) or not np.isfinite(self.intercept).all():
            raise ValueError(f"the intercept must be {self._outputs} finite number(s)")
        for term in self.terms:
            if term.outputs != self._outputs:
                raise ValueError(f"a {term.kind} term has {term.outputs} outputs")
            if term.encoder.fields_needed > self._fields:
                raise ValueError(f"a {term.kind} term reads a field that the schema lacks")

    @cached_property
    def base(self) -> Floats:
        """(outputs,): the log-odds of the average applicant."""
        return sum((term.base for term in self.terms), start=self.intercept)

    def log_odds(self, matrix: Floats) -> Floats:
        """(rows, fields) -> (rows, outputs)."""
        log_odds = self.intercept[None].repeat(self._count_rows(matrix), 0)
        for term in self.terms:
            term.add_values(matrix, log_odds)
        return log_odds

    def contributions(self, matrix: Floats) -> Floats:
        """(rows, fields) -> (rows, outputs, fields), which add up to `log_odds` less `base`."""
        contributions = np.zeros((self._count_rows(matrix), self._outputs, self._fields))
        for term in self.terms:
            term.add_contributions(matrix, contributions)
        return contributions

    def risk(self, by_output: Floats) -> Floats:
        """One figure of risk, in log-odds: collapses axis 1 of log-odds or of contributions."""
        return risk_of(by_output)

    def warm_up(self) -> None:
        """Compile and prepare everything, so that the first applicant does not wait for it."""
        row = np.zeros((1, self._fields))
        _ = self.base, self.log_odds(row), self.contributions(row)

    def rescaled(self, slope: float, shift: float | Floats) -> Self:
        """The model whose log-odds are slope * these + shift."""
        return self.blend([self], [slope], shift)

    @classmethod
    def blend(
        cls,
        models: Sequence["CreditModel"],
        weights: Sequence[float] | Floats,
        intercept: float | Floats,
    ) -> Self:
        """The model whose log-odds are intercept + the weighted sum of the models'."""
        schema, grades = models[0].schema, models[0].grades
        if any(model.schema != schema or model.grades != grades for model in models):
            raise ValueError("blended models must share their fields and grades")
        terms: list[Term] = []
        total = np.zeros_like(models[0].intercept) + intercept
        for model, weight in zip(models, weights, strict=True):
            if weight != 0:
                terms += [term.scaled(float(weight)) for term in model.terms]
                total += weight * model.intercept
        return cls(schema, terms, total, grades)

    def _count_rows(self, matrix: Floats) -> int:
        if matrix.ndim != 2 or matrix.shape[1] != self._fields:
            raise ValueError(f"expected rows of {self._fields} fields, not {matrix.shape}")
        return len(matrix)


def pd_of(log_odds: Floats) -> Floats:
    """PD = 1 / (1 + exp(-log-odds)), held strictly between 0 and 1 in floating point."""
    return expit(np.minimum(np.maximum(log_odds, -30.0), 30.0))


def risk_of(by_output: Floats) -> Floats:
    """Collapse axis 1, the outputs: the log-odds of default, or one figure for all the grades.

    For grades it is the least-squares slope of the logits from the best grade to the worst,
    sum_k w_k logit_k. Being linear, it keeps contributions exact.
    """
    if by_output.shape[1] == 1:
        return by_output[:, 0]
    # No matrix product: its rounding depends on the batch, and decisions must replay to the bit.
    weights = _slope_weights(by_output.shape[1])
    return np.sum([weight * by_output[:, k] for k, weight in enumerate(weights)], axis=0)


@cache
def _slope_weights(grades: int) -> tuple[float, ...]:
    """w_k = (k - mean k) / sum (k - mean k)^2"""
    centred = np.arange(grades) - (grades - 1) / 2
    return tuple((centred / np.sum(centred**2)).tolist())
