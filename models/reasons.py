"""Why an applicant was not approved: the fields that cost the most points, in plain words."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from riskplane.models.features.schema import UNSEEN, Field, InputSchema
from riskplane.models.policy import ReasonWording

MOST_REASONS = 4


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

    def reasons(self, row: Sequence[float], points: Sequence[float]) -> list[dict[str, Any]]:
        """The largest shortfalls from the average applicant, worst first."""
        worst = sorted(range(len(points)), key=points.__getitem__)[:MOST_REASONS]
        costly = [index for index in worst if points[index] < 0]
        # Under a strict cut-off an applicant can beat the average on every field and still be
        # declined. They are owed a reason too: the scored field that helped least.
        chosen = (
            costly
            or sorted(
                (index for index, earned in enumerate(points) if earned), key=points.__getitem__
            )[:1]
        )
        return [self._reason(index, row[index], points[index]) for index in chosen]

    def _reason(self, index: int, cell: float, points: float) -> dict[str, Any]:
        field = self._fields[index]
        effect = "lowered the score" if points < 0 else "added least to the score"
        return {
            "code": self._codes[index],
            "field": field.name,
            "text": self._texts[index] or f"{field.name} {_state(field, cell)}, which {effect}",
            "points": round(points, 4),
        }


def _state(field: Field, cell: float) -> str:
    if math.isnan(cell):
        return "is missing"
    if field.kind == "number":
        return f"is {cell:.10g}"
    return "has an unfamiliar value" if cell == UNSEEN else f"is {field.categories[int(cell)]}"
