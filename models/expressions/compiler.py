"""From an expression's tree to steps, checking every node, name and type on the way."""

import datetime
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from sqlglot import exp

from riskplane.models.expressions.aggregates import REDUCTIONS, Reduction
from riskplane.models.expressions.functions import FUNCTIONS, Parameter
from riskplane.models.expressions.machine import Op
from riskplane.models.expressions.parser import function_name, parse, position_of
from riskplane.models.expressions.steps import Kind, Steps, Value, shared_kind
from riskplane.models.expressions.syntax import ExpressionError
from riskplane.models.parsing.spelling import day_number
from riskplane.models.wording import listed

_MOST_STEPS = 20_000
_DEEPEST_TREE = 100
_MOST_DECIMALS = 15
_A_KIND = {"number": "a number", "text": "a text", "date": "a date", "condition": "a condition"}
_ARITHMETIC = {exp.Add: Op.ADD, exp.Sub: Op.SUBTRACT, exp.Mul: Op.MULTIPLY, exp.Div: Op.DIVIDE}
# Each ordering is "less" or "at most", and whether its two sides are swapped.
_ORDERINGS = {
    exp.LT: (Op.LESS, False),
    exp.LTE: (Op.AT_MOST, False),
    exp.GT: (Op.LESS, True),
    exp.GTE: (Op.AT_MOST, True),
}


class Names(Protocol):
    """The names that an expression can read. Each method raises ValueError with a cause."""

    def find(self, name: str, *, quoted: bool) -> Value: ...

    def spelling(self, word: str, compared_with: Value) -> str:
        """Return a text literal as the value that it is compared with would spell it."""

    def pd_for_curves(self) -> Value:
        """Return the PD that the curves pass through. The cause follows a function's name."""


class Compiler:
    def __init__(self, steps: Steps, names: Names) -> None:
        self._steps, self._names = steps, names
        self._by_node: dict[type, Callable[[Any], Value]] = {
            exp.Paren: lambda node: self._value(node.this),
            exp.Null: lambda _: steps.null,
            exp.Boolean: lambda node: steps.constant(node.this, "condition"),
            exp.Literal: self._literal,
            exp.Cast: self._date,
            exp.Column: self._name,
            exp.Neg: lambda node: steps.negative(self._expect("number", node.this)),
            exp.Not: lambda node: self._not(self._expect("condition", node.this)),
            exp.EQ: lambda node: self._equal(node.this, node.expression),
            exp.NEQ: lambda node: self._not(self._equal(node.this, node.right)),
            exp.Is: self._is_null,
            exp.In: self._in,
            exp.Between: self._between,
            exp.Case: self._case,
            exp.Anonymous: self._call,
            exp.Filter: lambda node: self._aggregate(node.this, node.expression.this),
            **dict.fromkeys((exp.And, exp.Or), self._and_or),
            **dict.fromkeys(_ARITHMETIC, self._arithmetic),
            **dict.fromkeys(_ORDERINGS, self._ordering),
        }
        self._text, self._depth = "", 0
        self._lists: list[set[str]] = []
        """For each aggregate that is being compiled, the lists whose records it reads."""

    def compile(self, text: str, kind: Kind | None = None) -> Value:
        """Compile an expression, of this kind if one is given, or raise ExpressionError."""
        self._text, self._depth, self._lists, tree = text, 0, [], parse(text)
        value = self._value(tree) if kind is None else self._expect(kind, tree)
        if value.kind == "null":
            raise ExpressionError("It is always null")
        if len(self._steps) > _MOST_STEPS:
            raise ExpressionError(f"All the expressions together pass {_MOST_STEPS:,} operations")
        return value

    def _value(self, node: exp.Expr) -> Value:
        if self._depth > _DEEPEST_TREE:
            raise _fault(node, f"It chains more than {_DEEPEST_TREE} operations")
        if isinstance(node, exp.Alias):
            raise _fault(
                node.args["alias"], "An operator is missing, or a name needs double quotes"
            )
        if type(node) not in self._by_node:
            raise _fault(node, "This is not part of the language")
        self._depth += 1
        value = self._by_node[type(node)](node)
        self._depth -= 1
        return value

    def _expect(self, kind: Kind, node: exp.Expr) -> Value:
        return _checked(kind, self._value(node), node)

    def _of_one_kind(self, nodes: Sequence[exp.Expr]) -> list[Value]:
        values = [self._value(node) for node in nodes]
        return list(map(partial(_checked, shared_kind(values)), values, nodes))

    def _not(self, condition: Value) -> Value:
        return self._steps.apply(Op.SUBTRACT, "condition", self._steps.constant(1), condition)

    def _literal(self, node: exp.Literal) -> Value:
        if node.is_string:
            return self._steps.text(node.this)
        if not math.isfinite(number := _number(node.this)):
            raise _fault(node, "This is not a finite number")
        return self._steps.constant(number)

    def _date(self, node: exp.Cast) -> Value:
        try:
            day = datetime.date.fromisoformat(node.this.name)
        except ValueError:
            raise _fault(node, "A date is written as date '2026-01-31'") from None
        return self._steps.constant(day_number(day), "date")

    def _name(self, node: exp.Column) -> Value:
        value, name = self._find(node), ".".join(part.name for part in node.parts)
        if value.kind == "list" and not isinstance(node.parent, exp.Is):
            raise _fault(node, f"This is a list. Try count({name}), or sum({name}.FIELD)")
        if value.in_list is not None:
            if not self._lists:
                raise _fault(node, "Each record has this. Put it in count, sum, avg, min or max")
            self._lists[-1].add(value.in_list)
        return value

    def _find(self, node: exp.Column) -> Value:
        name = ".".join(part.name for part in node.parts)
        try:
            return self._names.find(name, quoted=self._text[position_of(node)] == '"')
        except ValueError as error:
            raise _fault(node, str(error)) from None

    def _and_or(self, node: exp.Connector) -> Value:
        op = Op.AND if isinstance(node, exp.And) else Op.OR
        parts = [self._expect("condition", part) for part in node.flatten(unnest=False)]
        return self._steps.fold(op, "condition", parts)

    def _arithmetic(self, node: exp.Binary) -> Value:
        op, left, right = _ARITHMETIC[type(node)], self._value(node.left), self._value(node.right)
        if left.kind == right.kind == "date" and op is Op.SUBTRACT:
            return self._steps.apply(op, "number", left, right)
        _checked("number", right, node.right)
        if left.kind == "date" and op in (Op.ADD, Op.SUBTRACT):
            return self._steps.apply(op, "date", left, self._steps.apply(Op.FLOOR, "number", right))
        return self._steps.apply(op, "number", _checked("number", left, node.left), right)

    def _equal(self, left: exp.Expr, right: exp.Expr) -> Value:
        if isinstance(left, exp.Literal | exp.Boolean | exp.Neg):
            left, right = right, left
        if nothing := next((side for side in (left, right) if isinstance(side, exp.Null)), None):
            raise _fault(nothing, "Nothing equals null. Write `is null` or `is not null`")
        subject, word = self._value(left), _written_word(right)
        if subject.with_codes and subject.field and _number(word) in subject.field.special_codes:
            subject = subject.with_codes
        if subject.kind != "text" or word is None:
            other = self._expect(subject.kind, right)
        else:
            try:
                other = self._steps.text(self._names.spelling(word, subject))
            except ValueError as error:
                raise _fault(right, str(error)) from None
        return self._steps.apply(Op.EQUAL, "condition", subject, other)

    def _ordering(self, node: exp.Binary) -> Value:
        op, is_swapped = _ORDERINGS[type(node)]
        sides = self._comparable([node.left, node.right])
        return self._steps.apply(op, "condition", *(sides[::-1] if is_swapped else sides))

    def _comparable(self, nodes: Sequence[exp.Expr]) -> list[Value]:
        values = self._of_one_kind(nodes)
        if (kind := shared_kind(values)) in ("text", "condition"):
            raise _fault(
                nodes[0], f"This is {_A_KIND[kind]}, and only numbers and dates have an order"
            )
        for node in nodes if any(value.is_a_pd for value in values) else ():
            if isinstance(node, exp.Literal) and _number(node.this) > 1:
                raise _fault(node, "Here a PD is a fraction, so that 20% is 0.2")
        return values

    def _between(self, node: exp.Between) -> Value:
        value, low, high = self._comparable([node.this, node.args["low"], node.args["high"]])
        above_low = self._steps.apply(Op.AT_MOST, "condition", low, value)
        below_high = self._steps.apply(Op.AT_MOST, "condition", value, high)
        return self._steps.apply(Op.AND, "condition", above_low, below_high)

    def _is_null(self, node: exp.Is) -> Value:
        if not isinstance(node.expression, exp.Null):
            raise _fault(node, "`is` goes only with null")
        return self._steps.apply(Op.IS_NULL, "condition", self._value(node.this))

    def _in(self, node: exp.In) -> Value:
        if not node.expressions:
            raise _fault(node, "`in` needs a list in brackets")
        matches = [self._equal(node.this, item) for item in node.expressions]
        return self._steps.fold(Op.OR, "condition", matches)

    def _case(self, node: exp.Case) -> Value:
        branches = node.args["ifs"]
        outcomes = [branch.args["true"] for branch in branches]
        *values, result = self._of_one_kind([*outcomes, node.args.get("default") or exp.Null()])
        kind = shared_kind([*values, result])
        for branch, value in zip(branches[::-1], values[::-1], strict=True):
            subject, test = node.this, branch.this
            when = self._equal(subject, test) if subject else self._expect("condition", test)
            result = self._steps.apply(Op.IF, kind, when, value, result)
        return result

    def _call(self, node: exp.Anonymous) -> Value:
        name, nodes = function_name(node), node.expressions
        if name in REDUCTIONS:
            return self._aggregate(node, None)
        if (function := FUNCTIONS.get(name)) is None:  # The parser lets a quoted name through.
            raise _fault(node, f"There is no function {name[:40]!r}")
        if not function.takes(len(nodes)):
            usage = f"It is written as {function.example}"
            raise _fault(node, f"{name!r} cannot take {len(nodes)} argument(s). {usage}")
        arguments: Sequence[Value | int]
        if function.parameters == "any kind":
            arguments = self._of_one_kind(nodes)
        elif function.parameters == "numbers or dates":
            arguments = self._comparable(nodes)
        else:
            arguments = list(map(self._argument, function.parameters, nodes))
        if function.needs_curves:
            arguments = [self._pd_for_curves(node), *arguments]
        first_step = len(self._steps)
        result = function.compile(self._steps, *arguments)
        self._steps.attribute(first_step, name)
        return replace(result, calls=result.calls | {name})

    def _pd_for_curves(self, call: exp.Anonymous) -> Value:
        name = function_name(call)
        if self._lists:
            raise _fault(call, f"{name!r} is of the loan that is applied for, and not of a record")
        try:
            return self._names.pd_for_curves()
        except ValueError as cause:
            raise _fault(call, f"{name!r} {cause}") from None

    def _aggregate(self, call: exp.Expr, condition: exp.Expr | None) -> Value:
        name = function_name(call) if isinstance(call, exp.Anonymous) else ""
        if (reduction := REDUCTIONS.get(name)) is None:
            raise _fault(
                call, "One filter may follow count, sum, avg, min or max, and nothing else"
            )
        if len(call.expressions) != 1:
            other = {"min": "least", "max": "greatest"}.get(name)
            hint = f". To compare values, use {other}" if other else ""
            raise _fault(call, f"{name!r} takes one argument, which reads a list{hint}")
        self._lists.append(lists := set[str]())
        term = self._term(reduction, call.expressions[0])
        if condition is not None:
            kept = self._expect("condition", condition)
            term = self._steps.apply(Op.IF, term.kind, kept, term, self._steps.null)
        self._lists.pop()
        if len(lists) != 1:
            cause = f"reads {listed(sorted(lists))} together" if lists else "reads no list"
            raise _fault(call, f"{name!r} goes over the records of one list, and this {cause}")
        try:
            return self._steps.aggregate(reduction, lists.pop(), term)
        except ValueError as error:
            raise _fault(call, str(error)) from None

    def _term(self, reduction: Reduction, node: exp.Expr) -> Value:
        """Compile what an aggregate takes of each record."""
        if reduction in (Reduction.SUM, Reduction.AVG):
            return self._expect("number", node)
        if reduction != Reduction.COUNT:
            return self._comparable([node])[0]
        if isinstance(node, exp.Column) and (whole := self._find(node)).kind == "list":
            self._lists[-1].update(whole.reads)
            return self._steps.constant(1)
        if (term := self._value(node)).kind == "condition":  # SQL would count the false ones too.
            raise _fault(node, "To count the records that meet this, put it in: filter (where …)")
        return term

    def _argument(self, parameter: Parameter, node: exp.Expr) -> Value | int:
        if parameter != "decimal places":
            return self._expect(parameter, node)
        if not node.is_int or abs(places := int(node.to_py())) > _MOST_DECIMALS:
            raise _fault(node, f"Write the decimals as a whole number up to {_MOST_DECIMALS}")
        return places


def _number(word: str | None) -> float:
    try:
        return float(word or "")
    except ValueError:
        return math.nan


def _written_word(node: exp.Expr) -> str | None:
    """Return a literal's text. Beside a category, `6`, `-1` and `true` are its labels."""
    if isinstance(node, exp.Boolean):
        return str(node.this).lower()
    if isinstance(node, exp.Neg) and isinstance(node.this, exp.Literal):
        return f"-{node.this.this}"
    return node.this if isinstance(node, exp.Literal) else None


def _checked(kind: Kind, value: Value, node: exp.Expr) -> Value:
    if kind == "null" or value.kind in (kind, "null"):
        return value
    is_date_as_text = (kind, value.kind) == ("date", "text")
    hint = ". A date is written as date '2026-01-31'" if is_date_as_text else ""
    raise _fault(node, f"This is {_A_KIND[value.kind]}, where {_A_KIND[kind]} is needed{hint}")


def _fault(node: exp.Expr, cause: str) -> ExpressionError:
    return ExpressionError(cause, position_of(node))
