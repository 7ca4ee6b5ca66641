"""What a strategy reads of an applicant besides the model's numbers: its *input matrix*.

A category is read again here, since the field matrix has one code for all that training never saw.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.expressions.machine import text_code
from riskplane.models.features.contract import Contract, brief, read_cell
from riskplane.models.features.days import read_day
from riskplane.models.features.schema import Field, InputSchema
from riskplane.models.features.spelling import Spelling
from riskplane.models.features.table import unnamed
from riskplane.models.policy import InputKind, Policy

_LONGEST_CATEGORY = 1_000
_NUMBER = Field(name="", kind="number", nullable=True, example=0)
_JSON_TYPES = {
    "number": ["number", "string", "null"],
    "category": ["string", "number", "boolean", "null"],
    "date": ["string", "null"],
}


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    kind: InputKind
    field: Field | None = None
    """If the model reads it."""

    def read(self, value: Any) -> float:
        """ValueError with the cause."""
        if self.kind == "number":
            return read_cell(self.field or _NUMBER, value)
        if value is None:
            return math.nan
        if self.kind == "date":
            return read_day(value)
        if isinstance(value, list | dict) or (
            isinstance(value, float) and not math.isfinite(value)
        ):
            raise ValueError("it must be a single category")
        if isinstance(value, str) and len(value) > _LONGEST_CATEGORY:
            return self._read_category(value)  # kept out of the cache
        return self._remembered(value)

    def column(self, values: pl.Series) -> Floats:
        if self.kind == "category":
            codes = {value: self._read_category(value) for value in values.drop_nulls().unique()}
            values = values.replace_strict(codes, default=None, return_dtype=pl.Float64)
        return values.to_physical().cast(pl.Float64).to_numpy()  # a date is its days since 1970

    def words(self, value: Any) -> list[str]:
        """The text that an expression sees, if it is a category and is not null."""
        if self.kind != "category" or value is None:
            return []
        return [str(self._as_known(value)).strip()]

    def json_schema(self) -> dict[str, Any]:
        what = "A date, as 2026-01-31" if self.kind == "date" else f"A {self.kind}"
        description = f"{what}, for the policy and never scored. If absent, it is null."
        return {"type": _JSON_TYPES[self.kind], "description": description}

    @cached_property
    def _remembered(self) -> Any:
        return lru_cache(maxsize=4_096, typed=True)(self._read_category)

    def _read_category(self, value: str | float | bool) -> float:
        spelling = self.field.spelling if self.field else Spelling()
        name = spelling.read_category(value) if isinstance(value, str) else value
        return math.nan if name is None else text_code(self._as_known(name))

    def _as_known(self, word: str | float | bool) -> str | float | bool:
        return self.field.known_spelling(word) if self.field else word


def contract_under(schema: InputSchema, policy: Policy) -> Contract:
    """The version's contract, which also takes the policy's inputs."""
    inputs = [Input(*one) for one in policy.inputs.items() if one[0] not in schema.asked.names]
    return Contract(schema, {one.name: one.json_schema() for one in inputs})


def read_inputs(inputs: Sequence[Input], applicant: Mapping[str, Any]) -> list[float]:
    """The flat applicant's row of the input matrix. InputError names each that cannot be read."""
    row, faults = [], []
    for one in inputs:
        value = applicant.get(one.name)
        try:
            row.append(one.read(value))
        except ValueError as cause:
            faults.append(f"{one.name!r} cannot be {brief(value)}: {cause}")
    if faults:
        raise InputError("; ".join(faults) + ".")
    return row


def input_matrix(inputs: Sequence[Input], frame: pl.DataFrame) -> Floats:
    """Of columns that are Float64, String or Date by their kinds. An absent one is null."""
    matrix = np.full((frame.height, len(inputs)), np.nan)
    for position, one in enumerate(inputs):
        if one.name in frame.columns:
            matrix[:, position] = one.column(unnamed(frame.get_column(one.name)))
    return matrix
