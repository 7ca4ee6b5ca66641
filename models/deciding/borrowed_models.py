"""Scoring with a borrowed version, whose outputs are then columns of the strategy's program."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.inputs import FieldInput, Input
from riskplane.models.deciding.out_of_range import OutOfRangeFinder
from riskplane.models.deciding.reasons import Reason, ReasonWriter
from riskplane.models.deciding.scoring import in_blocks, score_of
from riskplane.models.expressions.machine import text_code
from riskplane.models.fields.contract import ALL_NULL
from riskplane.models.fields.records import Lists
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.policy import Policy


class BorrowedModel:
    """Finds its fields in the *sent columns*: the matrix of `asked`, and then the input matrix."""

    def __init__(
        self,
        alias: str,
        model: CreditModel,
        policy: Policy,
        asked: InputSchema,
        inputs: Sequence[Input],
    ) -> None:
        """`inputs` are those that the engine already has. This model's own come after them."""
        self.alias, self.model, self.policy = alias, model, policy
        self.finder = OutOfRangeFinder(model)
        self.inputs: list[Input] = []
        """The categories that another model numbers differently, and so are read twice."""
        positions = []
        for field in model.schema.asked.fields:
            position = asked.names.index(field.name)
            if not _reads_alike(field, asked.fields[position]):
                position = len(asked.fields) + len(inputs) + len(self.inputs)
                self.inputs.append(FieldInput(field))
            positions.append(position)
        self.positions = np.array(positions)
        self.gives_a_grade = model.output.expression_name == "grade"
        self.grade_codes = np.array([text_code(grade) for grade in model.output.grades])
        gives_reasons = any(rule.reasons_from == alias for rule in policy.rules)
        self.writer = ReasonWriter(model, policy.reasons) if gives_reasons else None


class BorrowedScores:
    """One borrowed model's outputs for some applicants."""

    def __init__(self, borrowed: BorrowedModel, sent: Floats, lists: Lists) -> None:
        self.alias, self._borrowed, model = borrowed.alias, borrowed, borrowed.model
        own = sent.take(borrowed.positions, axis=1)
        self._records = model.records(lists)
        self._cells = model.with_derived(own, self._records)
        self._matrix = self._cells[:, : len(model.schema.fields)]
        log_odds = in_blocks(model, model.log_odds, self._matrix)
        self._predicted = model.output.predict(log_odds)
        self._score = score_of(borrowed.policy.scale, model.risk(log_odds))
        self._out_of_range = borrowed.finder.find(self._cells, self._records)
        self._is_blank = np.asarray(np.isnan(own).all(axis=1))
        self.has_unusable_value: Booleans = self._out_of_range.any(axis=1) | self._is_blank

    @property
    def columns(self) -> tuple[Floats, Floats]:
        """The values of `Signature.names`."""
        if self._borrowed.gives_a_grade:
            return self._borrowed.grade_codes[self._grades()], self._score
        return self._predicted[:, 0], self._score

    def answer_fields(self) -> dict[str, list[Any]]:
        output = self._borrowed.model.output
        fields = {
            "probability_of_default": [None] * len(self._score),
            "score": self._score.tolist(),
        }
        if self._borrowed.gives_a_grade:
            return fields | {"grade": [output.grades[at] for at in self._grades().tolist()]}
        return fields | dict(output.answer_fields(self._predicted))

    def unusable_values(self, row: int) -> list[tuple[str | None, str]]:
        """Return a field and a sentence for each value of the row that the model cannot trust."""
        start = f"For the model {self.alias!r},"
        if self._is_blank[row]:
            return [(None, f"{start} {ALL_NULL.lower().removesuffix('.')}")]
        schema = self._borrowed.model.schema
        field = (*schema.fields, *schema.sources)[self._out_of_range[row].argmax()]
        sentences = (
            one.replace("In a", "in a", 1).removesuffix(".") for one in self._range_warnings[row]
        )
        return [(field.name, f"{start} {sentence}") for sentence in sentences]

    def reasons(self, rows: Integers) -> list[list[Reason]]:
        """Return the fields that cost each of these rows the most of this model's points."""
        model, writer, cells = self._borrowed.model, self._borrowed.writer, self._matrix[rows]
        assert writer is not None
        risks = in_blocks(model, lambda block: model.risk(model.contributions(block)), cells)
        points = risks * -self._borrowed.policy.scale.factor
        found = writer.reasons(cells, points, np.zeros(cells.shape, dtype=bool))
        return [[reason for reason in own if reason["field"]] for own in found]

    @cached_property
    def _range_warnings(self) -> dict[int, list[str]]:
        return self._borrowed.finder.warnings(self._cells, self._records, self._out_of_range)

    def _grades(self) -> Integers:
        return self._borrowed.model.output.grade(self._predicted, self._borrowed.policy)


def _reads_alike(field: Field, other: Field) -> bool:
    parts = "categories", "flag", "spelling"
    return field.kind != "category" or all(getattr(field, p) == getattr(other, p) for p in parts)
