"""The names that a policy's expressions can use, and the columns that stand behind them.

A program's columns are the model's outputs, then the field matrix, then the input matrix.
"""

from collections.abc import Mapping
from dataclasses import replace

from riskplane.models.deciding.inputs import Input
from riskplane.models.expressions.faults import meant_name
from riskplane.models.expressions.machine import Op
from riskplane.models.expressions.steps import KINDS, Kind, Steps, Value
from riskplane.models.features.schema import Field, InputSchema
from riskplane.models.features.spelling import Spelling, category_key
from riskplane.models.policy import InputKind, Policy
from riskplane.models.wording import listed, suggestion

BUILT_IN: dict[str, Kind] = {
    "model.pd": "number",
    "model.score": "number",
    "model.grade": "text",
    "today": "date",
}


class PolicyNames:
    def __init__(
        self, steps: Steps, schema: InputSchema, policy: Policy, spare: Mapping[str, InputKind]
    ) -> None:
        self._steps, self._schema, self._spare = steps, schema, spare
        self._fields = {
            field.name: field for field in (*schema.fields, *schema.sources, *schema.optional)
        }
        self._grades = tuple(grade.name for grade in policy.grades)
        self.inputs = [Input(*one) for one in policy.inputs.items() if one[0] not in self._fields]
        """Those declared, and then each model's category or spare column as it is first used."""
        self.values: dict[str, Value] = {}
        self.strange_words: list[tuple[str, str]] = []
        """Each category that was written beside a field whose training rows never had it."""
        self.input_words: list[tuple[str, ...]] = []
        """Each that was written beside an input, after the input's name."""

    def find(self, name: str, *, quoted: bool) -> Value:
        if not quoted and name.lower() in BUILT_IN:
            return self._built_in(name.lower())
        known = [*self.values, *self._fields, *(one.name for one in self.inputs), *self._spare]
        name = meant_name(name, known, quoted=quoted)
        if name not in known:
            raise ValueError(self._why_unknown(name, known))
        if name in self.values:
            return self.values[name]
        field = self._fields.get(name)
        if field and name in self._schema.names and (field.kind == "number" or field.expression):
            cell = Value(self._steps.column(self.position(name)), "number", frozenset([name]))
            return cell if field.kind == "number" else self._as_text(cell, field)
        if all(one.name != name for one in self.inputs):
            self.inputs.append(Input(name, field.kind if field else self._spare[name], field))
        kind = KINDS[next(one.kind for one in self.inputs if one.name == name)]
        return Value(self._steps.column(self.position(name)), kind, frozenset([name]), None, field)

    def spelling(self, word: str, compared_with: Value) -> str:
        field, words = compared_with.field, compared_with.words
        if words is not None and category_key(word) not in map(category_key, words):
            raise ValueError(f"It is never {listed([word])}, but only {listed(words)}")
        if words is None and (field.spelling if field else Spelling()).read_category(word) is None:
            raise ValueError(f"{listed([word])} is read as null. Write `is null`")
        if words is None and field is None and len(compared_with.reads) == 1:
            self.input_words.append((*compared_with.reads, word))
        if field and category_key(word) not in field.category_codes:
            self.strange_words.append((field.name, word))
        return str(field.known_spelling(word)) if field else word

    def position(self, name: str) -> int:
        """Of one of the applicant's columns, among the program's."""
        inputs = [one.name for one in self.inputs]
        if name in inputs:
            return len(BUILT_IN) + len(self._schema.fields) + inputs.index(name)
        return len(BUILT_IN) + self._schema.names.index(name)

    def _as_text(self, cell: Value, field: Field) -> Value:
        """A derived category, which no applicant sends, from its position in the field matrix."""
        steps, text = self._steps, self._steps.null
        for position, word in enumerate(field.categories):
            is_it = steps.apply(Op.EQUAL, "condition", cell, steps.constant(position))
            text = steps.apply(Op.IF, "text", is_it, steps.text(word), text)
        return text

    def _built_in(self, name: str) -> Value:
        value = Value(self._steps.column(list(BUILT_IN).index(name)), BUILT_IN[name])
        words = self._grades if value.kind == "text" else ()
        return replace(value, words=words, is_a_pd=name == "model.pd")

    def _why_unknown(self, name: str, known: list[str]) -> str:
        if name in self._schema.unscored:
            return f"This version does not score {listed([name])}. To use it, add it to the inputs"
        hint = suggestion(name, [*known, *BUILT_IN])
        hint = hint or " A text goes in single quotes"
        return f"No field, input or earlier value is called {listed([name])}.{hint}".rstrip(".")
