"""A program while it is being written: typed values, and the steps that make them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np

from riskplane.models.expressions.aggregates import Aggregate, Reduction
from riskplane.models.expressions.decimals import remainder_of_constant
from riskplane.models.expressions.foresight import Foreseen, Unsettled, foresee, foreseen_constant
from riskplane.models.expressions.machine import Op, Program, text_code
from riskplane.models.fields.schema import Field
from riskplane.models.lifetime.curves import Curves
from riskplane.models.parsing.table import Arithmetic

Kind = Literal["number", "text", "date", "condition", "list", "null"]

KINDS: dict[str, Kind] = {"number": "number", "category": "text", "date": "date", "list": "list"}
"""The kind that an expression sees for each kind of field."""

_MOST_AGGREGATES = 200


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
    in_list: str | None = None
    """The list, if the value is just a field of its records."""
    calls: frozenset[str] = frozenset()
    """The functions that it depends on."""
    outputs: frozenset[str] = frozenset()
    """The outputs that it depends on, such as `fraud.pd`."""
    literal: float | None = None
    """The number, if the value is just a constant."""
    is_from_percent: bool = False
    """Whether it is just a column over 100."""

    @property
    def needs(self) -> frozenset[str]:
        return self.reads - self.null_safe


def shared_kind(values: Sequence[Value]) -> Kind:
    """Return the kind that the values should all have: that of the first which is not null."""
    kinds = [value.kind for value in values if value.kind != "null"]
    return kinds[0] if kinds else "null"


class Steps:
    """A builder of a `Program`. Equal steps are shared, so each is computed once."""

    def __init__(self, arithmetic: Arithmetic = "decimal", curves: Curves | None = None) -> None:
        self._arithmetic, self.curves = arithmetic, curves
        self.loan_terms: dict[int, Value] = {}
        """Each term that the curves are read for, by its step."""
        self.rate_columns: set[str] = set()
        """The applicant's columns that were given as a loan's APR."""
        self.senseless_fractions: set[float] = set()
        """The constants that were given as a rate or an LGD, and cannot be one."""
        self._steps: dict[tuple[int, int, int, int], int] = {}
        self._constants: dict[float, int] = {}
        self._width = 0
        self._functions: dict[int, str] = {}
        # These columns have negative positions until the program's own width is known.
        self._unplaced: dict[str | tuple[Reduction, str, int], int] = {}
        self.null = self.constant(math.nan, "null")

    def __len__(self) -> int:
        return len(self._steps)

    def column(self, position: int) -> int:
        self._width = max(self._width, position + 1)
        return self._add(Op.COLUMN, position, 0, 0)

    def record_column(self, name: str) -> int:
        """Return the step of a record's field, which only an aggregate's term may read."""
        return self._unplaced_column(name)

    def aggregate(self, reduction: Reduction, list_name: str, term: Value) -> Value:
        """Raise ValueError if there are too many, since each is a pass over all the records."""
        key = reduction, list_name, term.step
        if key not in self._unplaced and len(self._aggregate_positions()) == _MOST_AGGREGATES:
            raise ValueError(f"All the expressions together pass {_MOST_AGGREGATES} aggregates")
        step = self._unplaced_column(key)
        kind: Kind = "date" if term.kind == "date" and reduction != Reduction.COUNT else "number"
        reads = term.reads | {list_name}
        return Value(step, kind, reads, null_safe=reads - {list_name}, outputs=term.outputs)

    def count(self, list_name: str) -> Value:
        """Return the value that a list's own name has, which is null where the list is."""
        return replace(self.aggregate(Reduction.COUNT, list_name, self.constant(1)), kind="list")

    def constant(self, number: float, kind: Kind = "number") -> Value:
        position = self._constants.setdefault(float(number), len(self._constants))
        step = self._add(Op.CONSTANT, position, 0, 0)
        return Value(step, kind, literal=None if math.isnan(number) else number)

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
        calls, outputs = a.calls | b.calls | c.calls, a.outputs | b.outputs | c.outputs
        value = Value(
            step, kind, reads, words, null_safe=reads - needs, calls=calls, outputs=outputs
        )
        if op is Op.DIVIDE and a.field and b.literal == 100:
            return replace(value, is_from_percent=True)
        return value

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

    def foreseen(self, position: int, cell: float) -> list[Foreseen]:
        """Return what is known of each step when one column holds `cell`."""
        constants, known = list(self._constants), list[Foreseen]()
        for op, a, b, c in self._steps:
            if op == Op.COLUMN:
                known.append(cell if a == position else Unsettled.OPEN)
            elif op == Op.CONSTANT:
                known.append(foreseen_constant(constants[a]))
            else:
                known.append(foresee(Op(op), known[a], known[b], known[c]))
        return known

    def program(self, outputs: Sequence[Value]) -> Program:
        """Return the program. Its last columns are the `aggregates`."""
        placed = self._aggregate_positions()
        steps = [output.step for output in outputs]
        return self._program(steps, lambda at: placed.get(at, at), self._width + len(placed))

    def aggregates(self) -> tuple[Aggregate, ...]:
        return tuple(self._aggregate(*key) for key in self._unplaced if isinstance(key, tuple))

    def _aggregate(self, reduction: Reduction, list_name: str, term: int) -> Aggregate:
        used: dict[int, int] = {}
        program = self._program([term], lambda at: used.setdefault(at, len(used)), 0)
        fields = {at: key for key, at in self._unplaced.items() if isinstance(key, str)}
        placed = self._aggregate_positions()
        reads = tuple(fields[at] if at in fields else placed.get(at, at) for at in used)
        return Aggregate(reduction, list_name, replace(program, width=len(reads)), reads)

    def _aggregate_positions(self) -> dict[int, int]:
        unplaced = (at for key, at in self._unplaced.items() if isinstance(key, tuple))
        return {at: position for position, at in enumerate(unplaced, self._width)}

    def _program(self, outputs: Sequence[int], place: Callable[[int], int], width: int) -> Program:
        """Keep only the steps that the outputs need. `place` gives each column its position."""
        steps, needed = list(self._steps), set(outputs)
        for step in reversed(range(max(outputs, default=0) + 1)):
            if step in needed and steps[step][0] not in (Op.COLUMN, Op.CONSTANT):
                needed.update(steps[step][1:])
        numbers = {step: number for number, step in enumerate(sorted(needed))}
        kept, constants, used = [], list(self._constants), list[float]()
        for op, a, b, c in map(steps.__getitem__, numbers):
            if op == Op.COLUMN:
                kept.append((op, place(a), b, c))
            elif op == Op.CONSTANT:
                kept.append((op, len(used), b, c))
                used.append(constants[a])
            else:
                kept.append((op, numbers[a], numbers[b], numbers[c]))
        return Program(
            np.array(kept, dtype=np.int64).reshape(-1, 4),
            np.array([(x, remainder_of_constant(x)) for x in used]).reshape(-1, 2),
            np.array([numbers[step] for step in outputs], dtype=np.int64),
            width,
            self._arithmetic,
            {numbers[step]: name for step, name in self._functions.items() if step in numbers},
            self.curves.tables if self.curves and any(op == Op.LOAN for op, *_ in kept) else None,
        )

    def _unplaced_column(self, key: str | tuple[Reduction, str, int]) -> int:
        return self._add(Op.COLUMN, self._unplaced.setdefault(key, -1 - len(self._unplaced)), 0, 0)

    def _add(self, op: Op, a: int, b: int, c: int) -> int:
        return self._steps.setdefault((op, a, b, c), len(self._steps))
