"""The editions of the engine, which let every logged decision replay as it was made.

New decisions are made under the latest edition, and the log keeps its number. Whatever changes the
answer to the same request under the same version and policy belongs in a new edition. A released
edition never changes.

All else in this module is for decisions that earlier editions logged, and must never change.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.phrasebook import default_code, describe_value
from riskplane.models.deciding.reasons import (
    AVERAGE_RISK,
    Reason,
    ReasonKind,
    ReasonWriter,
    default_sentence,
    general_reasons,
    kind_of_unusable_value,
)
from riskplane.models.encoding.value_sets import SafestValues
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.table import Arithmetic
from riskplane.models.policy import UNCHECKED, ReasonWording

_FIRST_EDITION_WITH_KINDS = 3


class FirstEditionWriter:
    """Gives a field one code and one sentence, whatever its value or points, and merges nothing."""

    def __init__(self, model: CreditModel, wording: Mapping[str, ReasonWording]) -> None:
        self._fields, self._wording = model.schema.fields, wording
        self._last_resort = general_reasons(model, AVERAGE_RISK)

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
            start = f"{field.name} {describe_value(field, cells[column])}, which"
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
    """Takes a field's best values from the artifact, where training had stored them."""

    def _find_best_values(self) -> list[SafestValues]:
        stored = self._model.safest
        return [stored[field.name] for field in self._fields] if stored else []

    def _blameless(self, matrix: Floats, points: Floats) -> Booleans:
        return self._is_best.transform(matrix) == 1


def kind_of_older_reason(
    reason: Reason,
    fired_rules: Collection[str],
    value_of: Callable[[Reason], tuple[Field, float]],
) -> ReasonKind:
    """Return the kind of a reason that edition 1 or 2 logged without one.

    Only the sentence tells some of those apart, so this is the one place that reads a reason's
    text. `value_of` gives the field that a reason blames, and the applicant's value of it.
    """
    if reason["code"] == UNCHECKED:
        return "missing" if reason["field"] else "unchecked"
    if reason["field"] is None:
        return "rule" if reason["code"] in fired_rules else "cutoff"
    field, cell = value_of(reason)
    for kind in (kind_of_unusable_value(cell), "below_best", "added_least"):
        if reason["text"] == default_sentence(field, cell, kind):
            return kind
    return "lost_points" if reason["points"] < 0 else "added_least"


@dataclass(frozen=True)
class Edition:
    number: int
    arithmetic: Arithmetic
    reason_writer: type[FirstEditionWriter | ReasonWriter]
    strict_inputs: bool = False
    """Whether absurd values are refused, and no rule decides on a code or an invalid value."""

    def as_logged(self, replayed: list[Reason], logged: list[Reason]) -> list[Reason]:
        """Return a replay's reasons without what this edition did not log."""
        if self.number == 1 and replayed == [AVERAGE_RISK] and not logged:
            return []  # The earliest logs gave such an applicant no reason.
        if self.number >= _FIRST_EDITION_WITH_KINDS:
            return replayed
        return [
            Reason(code=one["code"], field=one["field"], text=one["text"], points=one["points"])
            for one in replayed
        ]


EDITIONS = {
    edition.number: edition
    for edition in (
        Edition(1, "binary", FirstEditionWriter),
        Edition(2, "binary", SecondEditionWriter),
        Edition(3, "decimal", ReasonWriter, strict_inputs=True),
    )
}
LATEST_EDITION = EDITIONS[max(EDITIONS)]
