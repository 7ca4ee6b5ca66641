"""The editions of the engine, which let every logged decision replay as it was made.

New decisions are made under the latest edition, and the log keeps its number. Whatever changes the
answer to the same request under the same version and policy belongs in a new edition. A released
edition never changes.

It gave a field one code and one sentence, whatever its value or its points, and merged nothing.
No new decision is made under it, and it must never change.

It took a field's best values from the artifact, where training had stored them. No new decision
is made under it, and it must never change.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.phrasebook import default_code, state
from riskplane.models.deciding.reasons import AVERAGE_RISK, Reason, ReasonWriter, Writer
from riskplane.models.encoding.value_sets import SafestValues
from riskplane.models.parsing.table import Arithmetic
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


class SecondEditionWriter(ReasonWriter):
    def _find_best_values(self) -> list[SafestValues]:
        stored = self._model.safest
        return [stored[field.name] for field in self._fields] if stored else []

    def _blameless(self, matrix: Floats, points: Floats) -> Booleans:
        return self._is_best.transform(matrix) == 1


@dataclass(frozen=True)
class Edition:
    number: int
    arithmetic: Arithmetic
    reason_writer: Callable[[CreditModel, Mapping[str, ReasonWording]], Writer]
    strict_inputs: bool = False
    """Whether absurd values are refused, and no rule decides on a code or an invalid value."""


EDITIONS = {
    edition.number: edition
    for edition in (
        Edition(1, "binary", FirstEditionWriter),
        Edition(2, "binary", SecondEditionWriter),
        Edition(3, "decimal", ReasonWriter, strict_inputs=True),
    )
}
LATEST_EDITION = EDITIONS[max(EDITIONS)]
