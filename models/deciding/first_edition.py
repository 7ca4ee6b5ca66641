"""The first edition of the rules for reasons, kept so that what it logged can be replayed.

It gave a field one code and one sentence, whatever its value or its points, and merged nothing.
No new decision is made under it, and it must never change.
"""

from collections.abc import Mapping

import numpy as np

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.phrasebook import default_code, state
from riskplane.models.deciding.reasons import AVERAGE_RISK, Reason
from riskplane.models.policy import ReasonWording


class FirstEditionWriter:
    def __init__(self, model: CreditModel, wording: Mapping[str, ReasonWording]) -> None:
        self._fields, self._wording = model.schema.fields, wording
        self._last_resort = [] if model.grades else [AVERAGE_RISK]

    def reasons(self, matrix: Floats, points: Floats, held_back: Booleans) -> list[list[Reason]]:
        rows = zip(matrix.tolist(), points.tolist(), held_back.tolist(), strict=True)
        return [self._of_one(*row) or self._last_resort for row in rows]

    def _of_one(self, cells: list[float], points: list[float], held: list[bool]) -> list[Reason]:
        rank = np.where(held, -np.inf, points)
        moved = [column for column in rank.argsort(kind="stable").tolist() if rank[column]]
        reasons = []
        for column in [column for column in moved if rank[column] < 0][:4] or moved[:1]:
            field = self._fields[column]
            own = self._wording.get(field.name, ReasonWording())
            effect = "lowered the score" if points[column] < 0 else "added least to the score"
            start = f"{field.name} {state(field, cells[column])}, which"
            text = f"{start} needs to be checked" if held[column] else own.text
            reasons.append(
                Reason(
                    code=own.code or default_code(field.name),
                    field=field.name,
                    text=text or f"{start} {effect}",
                    points=round(points[column], 4),
                )
            )
        return reasons
