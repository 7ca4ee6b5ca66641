"""What a strategy reads of an applicant besides the model's numbers: its *input matrix*.

A category is read again here, since the field matrix has one code for all that training never saw.
"""

import datetime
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
from riskplane.models.expressions.steps import day_number
from riskplane.models.features.contract import Contract, brief, read_cell
from riskplane.models.features.schema import Field, InputSchema
from riskplane.models.features.spelling import MISSING_QUANTITY, Spelling, category_key
from riskplane.models.features.table import unnamed
from riskplane.models.policy import InputKind, Policy

_LONGEST_CATEGORY = 1_000
_NUMBER = Field(name="", kind="number", nullable=True, example=0)
_JSON_TYPES = {
    "number": ["number", "string", "null"],
    "category": ["string", "number", "boolean", "null"],
    "date": ["string", "null"],
}


def known_spelling(word: str | float | bool, field: Field | None) -> str | float | bool:
    """The field's own name for a category, so that `yes` is `Y` where the contract says so."""
    code = field.category_codes.get(category_key(word)) if field else None
    return word if field is None or code is None else field.categories[int(code)]


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    kind: InputKind
    field: Field | None = None
    """If the model scores it."""

    def read(self, value: Any) -> float:
        """ValueError with the cause."""
        if self.kind == "number":
            return read_cell(_NUMBER, value)
        if value is None:
            return math.nan
        if self.kind == "date":
            return _read_date(value)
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
        return [str(known_spelling(value, self.field)).strip()]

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
        return math.nan if name is None else text_code(known_spelling(name, self.field))


def contract_under(schema: InputSchema, policy: Policy) -> Contract:
    """The version's contract, which also takes the policy's inputs."""
    inputs = [Input(*one) for one in policy.inputs.items() if one[0] not in schema.names]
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


def _read_date(value: Any) -> float:
    """Only ISO 8601, since one applicant cannot show whether 03/04 is in March or in April."""
    if isinstance(value, str) and value.strip().lower() in MISSING_QUANTITY:
        return math.nan
    try:
        return day_number(datetime.datetime.fromisoformat(value.strip()).date())
    except (AttributeError, ValueError):
        raise ValueError("a date is written as 2026-01-31") from None
