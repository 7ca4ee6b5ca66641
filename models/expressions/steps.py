"""A program while it is being written: typed values, and the steps that make them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np

from riskplane.models.expressions.decimals import remainder_of_constant
from riskplane.models.expressions.machine import Op, Program, text_code
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.table import Arithmetic

Kind = Literal["number", "text", "date", "condition", "null"]

KINDS: dict[str, Kind] = {"number": "number", "category": "text", "date": "date"}
"""The kind that an expression sees for each kind of field."""


@dataclass(frozen=True)
class Value:
    step: int
    kind: Kind
    reads: frozenset[str] = frozenset()
    """The applicant's columns that it depends on."""
    words: tuple[str, ...] | None = ()
    """Every text that it can be, or None if it can be an applicant's own."""
    field: Field | None = None
    """The applicant's column, if the value is just that column."""
    is_a_pd: bool = False
    null_safe: frozenset[str] = frozenset()
    """The columns in `reads` whose null cannot make it null, as in `coalesce(rent, 0)`."""
    with_codes: "Value | None" = None
    """The same column with its special codes left in, if they are null in this value."""

    @property
    def needs(self) -> frozenset[str]:
        return self.reads - self.null_safe


def shared_kind(values: Sequence[Value]) -> Kind:
    """Return the kind that the values should all have: that of the first which is not null."""
    kinds = [value.kind for value in values if value.kind != "null"]
    return kinds[0] if kinds else "null"


class Steps:
    """A builder of a `Program`. Equal steps are shared, so each is computed once."""

    def __init__(self, arithmetic: Arithmetic = "decimal") -> None:
        self._arithmetic = arithmetic
        self._steps: dict[tuple[int, int, int, int], int] = {}
        self._constants: dict[float, int] = {}
        self._width = 0
        self._functions: dict[int, str] = {}
        self.null = self.constant(math.nan, "null")

    def __len__(self) -> int:
        return len(self._steps)

    def column(self, position: int) -> int:
        self._width = max(self._width, position + 1)
        return self._add(Op.COLUMN, position, 0, 0)

    def constant(self, number: float, kind: Kind = "number") -> Value:
        position = self._constants.setdefault(float(number), len(self._constants))
        return Value(self._add(Op.CONSTANT, position, 0, 0), kind)

    def text(self, word: str) -> Value:
        return Value(self.constant(text_code(word)).step, "text", words=(word,))

    def apply(self, op: Op, kind: Kind, *operands: Value) -> Value:
        a, b, c = [*operands, operands[0], operands[0]][:3]
        words: tuple[str, ...] | None = ()
        for operand in operands if kind == "text" else ():
            if operand.kind == "text" and words is not None:
                words = None if operand.words is None else (*dict.fromkeys(words + operand.words),)
        reads, needs = a.reads | b.reads | c.reads, a.needs | b.needs | c.needs
        if op is Op.IS_NULL or (op is Op.COALESCE and not b.needs):
            needs = frozenset()
        step = self._add(op, a.step, b.step, c.step)
        return Value(step, kind, reads, words, null_safe=reads - needs)

    def fold(self, op: Op, kind: Kind, values: Sequence[Value]) -> Value:
        return reduce(lambda a, b: self.apply(op, kind, a, b), values)

    def negative(self, number: Value) -> Value:
        return self.apply(Op.SUBTRACT, "number", self.constant(0), number)

    def attribute(self, first_step: int, function: str) -> None:
        """Record that the steps from `first_step` on were made by a call of this function."""
        self._functions |= dict.fromkeys(range(first_step, len(self)), function)

    def without_codes(self, column: Value, field: Field) -> Value:
        """Return a number column in which the field's special codes are null."""
        amount = column
        for code in field.special_codes:
            is_code = self.apply(Op.EQUAL, "condition", column, self.constant(code))
            amount = self.apply(Op.IF, "number", is_code, self.null, amount)
        return replace(amount, field=field, with_codes=column)

    def program(self, outputs: Sequence[Value]) -> Program:
        return Program(
            np.array(list(self._steps), dtype=np.int64),
            np.array([(x, remainder_of_constant(x)) for x in self._constants]),
            np.array([output.step for output in outputs], dtype=np.int64),
            self._width,
            self._arithmetic,
            dict(self._functions),
        )

    def _add(self, op: Op, a: int, b: int, c: int) -> int:
        return self._steps.setdefault((op, a, b, c), len(self._steps))
