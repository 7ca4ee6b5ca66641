"""Why an applicant was not approved: the fields that cost the most points, in plain words."""

import hashlib
import math
from collections.abc import Collection, Mapping, Sequence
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

    def reasons(
        self, row: Sequence[float], points: Sequence[float], doubts: Collection[int] = ()
    ) -> list[dict[str, Any]]:
        """The largest shortfalls from the average applicant, worst first.

        `doubts` are fields whose values alone stopped an approval, so they lead.
        """
        worst = sorted(range(len(points)), key=points.__getitem__)
        costly = [i for i in worst[:MOST_REASONS] if points[i] < 0 and i not in doubts]
        # Under a strict cut-off an applicant can beat the average on every field and still be
        # declined. They are owed a reason too: the scored field that helped least.
        chosen = [*doubts, *costly] or [index for index in worst if points[index]][:1]
        return [
            self._reason(index, row[index], points[index], index in doubts)
            for index in chosen[:MOST_REASONS]
        ]

    def _reason(self, index: int, cell: float, points: float, doubtful: bool) -> dict[str, Any]:
        field = self._fields[index]
        if doubtful:
            text = f"{field.name} {_state(field, cell)}, which needs to be checked"
        else:
            effect = "lowered the score" if points < 0 else "added least to the score"
            text = self._texts[index] or f"{field.name} {_state(field, cell)}, which {effect}"
        return {
            "code": self._codes[index],
            "field": field.name,
            "text": text,
            "points": round(points, 4),
        }


def _state(field: Field, cell: float) -> str:
    if math.isnan(cell):
        return "is missing"
    if field.kind == "number":
        return f"is {cell:.10g}"
    return "has an unfamiliar value" if cell == UNSEEN else f"is {field.categories[int(cell)]}"
