"""Adverse action reasons: the fields that cost an applicant the most points, in plain words."""

import hashlib
import math
from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pydantic
from typing_extensions import TypedDict

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.deciding.rounding import rounded
from riskplane.models.features.schema import UNSEEN, Field, InputSchema
from riskplane.models.policy import ReasonWording

MOST_REASONS = 4


class Reason(TypedDict):
    code: str
    field: Annotated[str | None, pydantic.Field(description="Null if no field moved the score.")]
    text: str
    points: Annotated[float, pydantic.Field(description="Below 0 where the field cost points.")]


AVERAGE_RISK = Reason(
    code="AVERAGE",
    field=None,
    text="No field moved the score, and the average applicant's risk is above the cut-off",
    points=0.0,
)


def default_code(field_name: str) -> str:
    """It depends on the name alone, so it is the same in every version and every installation."""
    return "R" + hashlib.sha256(field_name.encode()).hexdigest()[:6].upper()


class ReasonWriter:
    def __init__(self, schema: InputSchema, wording: Mapping[str, ReasonWording]) -> None:
        self._fields = schema.fields
        own = [wording.get(name, ReasonWording()) for name in schema.names]
        self._texts = [words.text for words in own]
        self._codes = [
            words.code or default_code(name) for name, words in zip(schema.names, own, strict=True)
        ]

    def reasons(self, matrix: Floats, points: Floats, held_back: Booleans) -> list[list[Reason]]:
        """Each row's largest shortfalls from the average applicant, worst first.

        All three are (rows, fields). `held_back` marks the doubtful values that alone stopped an
        approval, so they lead.
        """
        reasons: list[list[Reason]] = [[] for _ in range(len(matrix))]
        cited = rows, columns = _cite(np.where(held_back, -np.inf, points))
        for row, column, cell, earned, shown, doubtful in zip(
            rows.tolist(),
            columns.tolist(),
            matrix[cited].tolist(),
            points[cited].tolist(),
            rounded(points[cited], 4).tolist(),
            held_back[cited].tolist(),
            strict=True,
        ):
            reasons[row].append(
                {
                    "code": self._codes[column],
                    "field": self._fields[column].name,
                    "text": self._text(column, cell, earned, doubtful),
                    "points": shown,
                }
            )
        return reasons

    def _text(self, column: int, cell: float, points: float, doubtful: bool) -> str:
        field = self._fields[column]
        if doubtful:
            return f"{field.name} {_state(field, cell)}, which needs to be checked"
        effect = "lowered the score" if points < 0 else "added least to the score"
        return self._texts[column] or f"{field.name} {_state(field, cell)}, which {effect}"


def _cite(points: Floats) -> tuple[Integers, Integers]:
    """The row and the field of each reason, in the order in which they are given."""
    # A field that did not move the score is no reason, so it goes last.
    ranked = np.where(points == 0, np.inf, points)
    worst = ranked.argsort(axis=1, kind="stable")[:, :MOST_REASONS]
    lowest = ranked[np.arange(len(ranked))[:, None], worst]
    cited = lowest < 0
    # Under a strict cut-off an applicant can beat the average on every field and still be
    # declined. They are owed a reason too: the field that helped least.
    cited[:, 0] = lowest[:, 0] < np.inf
    return cited.nonzero()[0], worst[cited]


def _state(field: Field, cell: float) -> str:
    if math.isnan(cell):
        return "is missing"
    if field.kind == "number":
        return f"is {cell:.10g}"
    return "has an unfamiliar value" if cell == UNSEEN else f"is {field.categories[int(cell)]}"
