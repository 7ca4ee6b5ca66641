"""Derived fields as formulas, step by step from the program that the service runs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from riskplane.models.errors import InputError
from riskplane.models.exporting.decimals import Decimals, Number, nearest_whole, negative
from riskplane.models.exporting.formulas import (
    Call,
    Definitions,
    Formula,
    Variable,
    call,
    case,
    lookup,
    quotient,
)
from riskplane.models.expressions.decimals import MOST_FACTORS
from riskplane.models.expressions.derived import Derivation
from riskplane.models.expressions.machine import LARGEST_EXPONENT, Op, Program, text_code
from riskplane.models.fields.schema import UNSEEN, Field, InputSchema
from riskplane.models.parsing.table import INFINITY


def define_fields(schema: InputSchema, definitions: Definitions) -> list[Variable]:
    """Return a variable for each column of the field matrix. The inputs are `schema.asked`."""
    variables = dict(zip(schema.asked.names, definitions.inputs, strict=True))
    for field in schema.asked.fields:
        variables[field.name] = _with_infinity_codes(variables[field.name], field, definitions)
    if schema.derived:
        compiled = Derivation(schema).formulas
        sources = [_source(field, variables[field.name], definitions) for field in compiled.sources]
        results = _results(compiled.program, sources, definitions)
        for field, result in zip(schema.derived, results, strict=True):
            if field.kind == "category":
                codes = {text_code(name): code for code, name in enumerate(field.categories)}
                result = _recoded(result, codes)
            variables[field.name] = definitions.name(result)
    return [variables[name] for name in schema.names]


def _source(field: Field, cell: Variable, definitions: Definitions) -> Number:
    if field.kind == "category":
        texts = dict(enumerate(map(text_code, field.categories)))
        return Number(definitions.name(_recoded(cell, texts)))
    return Decimals(definitions).cell(cell) if field.kind == "number" else Number(cell)


def _with_infinity_codes(x: Variable, field: Field, definitions: Definitions) -> Variable:
    """Turn infinity into the field's special code for it. Not every database can write it."""
    ends = ((call(">", x, 1e308), INFINITY), (call("<", x, -1e308), -INFINITY))
    if not (known := [(test, code) for test, code in ends if code in field.special_codes]):
        return x
    return definitions.name(case((call("is null", x), None), *known, otherwise=x))


def _recoded(x: Formula, codes: dict[int, float] | dict[float, int]) -> Formula:
    known = lookup(x, {float(key): float(code) for key, code in codes.items()}, UNSEEN)
    return case((call("is null", x), None), otherwise=known)


def _results(program: Program, sources: list[Number], definitions: Definitions) -> list[Formula]:
    # A step that reads no column has the same value in any row, so it is written as that value.
    every_step = replace(program, outputs=np.arange(len(program.steps)))
    [constants], [rests] = every_step.run_with_remainders(np.zeros((1, len(sources))))
    numbers: list[Number] = []
    for step, (op, *read) in enumerate(program.steps.tolist()):
        if op == Op.COLUMN:
            number = sources[read[0]]
        elif op != Op.CONSTANT and any(isinstance(numbers[at].value, Variable) for at in read):
            if op not in _NULL_AWARE and op not in _NUMERIC:
                function = program.functions.get(step, Op(op).name.lower())
                raise InputError(
                    f"A derived field uses the function {function!r}, which SQL and PMML exports "
                    "cannot write. Export this version as an artifact."
                )
            a, b, c = (numbers[at] for at in read)
            number = Number(definitions.name(_step(Op(op), a.value, b.value, c.value, definitions)))
            if program.arithmetic == "decimal":
                number = _in_decimals(Op(op), number.value, a, b, c, definitions)
        elif math.isnan(constants[step]):
            number = Number(None)
        else:
            number = Number(float(constants[step]), float(rests[step]))
        numbers.append(number)
    return [numbers[at].value for at in program.outputs]


def _in_decimals(
    op: Op, value: Formula, a: Number, b: Number, c: Number, definitions: Definitions
) -> Number:
    """Follow `machine._in_decimals`. A remainder that no result needs is never written out."""
    decimals = Decimals(definitions)
    match op:
        case Op.ADD | Op.SUBTRACT | Op.MULTIPLY | Op.DIVIDE if None in (a.value, b.value):
            return Number(value)
        case Op.ADD:
            return decimals.add(a, b)
        case Op.SUBTRACT:
            return decimals.add(a, Number(negative(b.value), negative(b.remainder)))
        case Op.MULTIPLY:
            return decimals.multiply(a, b)
        case Op.DIVIDE if b.value != 0:
            return decimals.divide(a, b, quotient=value)
        case Op.POWER if isinstance(b.value, float) and a.value is not None:
            return _multiplied_out(value, a, b.value, definitions)
        case Op.IF | Op.IF_KNOWN:
            rest = _step(Op.IF, a.value, b.remainder, c.remainder, definitions)
        case Op.COALESCE | Op.LEAST | Op.GREATEST:
            is_first = call("=", value, a.value), a.remainder
            rest = case(*_if_null((a.value, value), b.remainder), is_first, otherwise=b.remainder)
        case Op.ABS:
            negated = call("<", a.value, 0.0), negative(a.remainder)
            rest = case(*_if_null([a.value], 0.0), negated, otherwise=a.remainder)
        case Op.FLOOR:
            return decimals.settle(value, a, edge=value)
        case Op.ROUND:
            return decimals.settle(value, a, edge=call("-", value, _signed(a.value, 0.5)))
        case _:
            return Number(value)
    return Number(value, definitions.name(rest))


def _multiplied_out(value: Formula, a: Number, exponent: float, definitions: Definitions) -> Number:
    """Follow `decimals.power`. That takes a constant exponent, so any other stays in binary."""
    if not (exponent.is_integer() and 0 < abs(exponent) <= MOST_FACTORS):
        return Number(value)
    decimals, name, bits = Decimals(definitions), definitions.name, int(abs(exponent))
    # Where the result is null or 0, no factor may reach a database that would fail on it.
    is_plain = call(">", call("abs", _or_else(value, 0.0)), 0.0)
    square = Number(
        name(case((is_plain, a.value), otherwise=1.0)),
        name(case((is_plain, a.remainder), otherwise=0.0)),
    )
    if exponent < 0:
        square = decimals.divide(Number(1.0), square, quotient=name(call("/", 1.0, square.value)))
    result = None
    while bits:
        if bits & 1:
            result = decimals.multiply(result, square) if result else square
        square, bits = decimals.multiply(square, square), bits >> 1
    assert result
    return Number(name(case((is_plain, result.value), otherwise=value)), result.remainder)


def _if_null(values: Iterable[Formula], result: Formula) -> list[tuple[Call, Formula]]:
    unknown = (x for x in dict.fromkeys(values) if not isinstance(x, float))
    return [(call("is null", x), result) for x in unknown]


def _step(op: Op, a: Formula, b: Formula, c: Formula, definitions: Definitions) -> Formula:
    if op in _NULL_AWARE:
        return _NULL_AWARE[op](a, b, c)
    if a is None or b is None:
        return None
    return case(*_if_null((a, b), None), otherwise=_NUMERIC[op](a, b, c, definitions))


def _and_or(a: Formula, b: Formula, decisive: float) -> Formula:
    either = [(call("=", _or_else(x, 1 - decisive), decisive), decisive) for x in (a, b)]
    return case(*either, otherwise=call("+" if decisive else "*", a, b))


def _if(condition: Formula, then: Formula, otherwise: Formula, if_null: Formula) -> Formula:
    known = call("=", condition, 1.0), then
    return case((call("is null", condition), if_null), known, otherwise=otherwise)


def _or_else(x: Formula, other: Formula) -> Formula:
    return case((call("is null", x), other), otherwise=x)


def _indicator(test: Call) -> Formula:
    return case((test, 1.0), otherwise=0.0)


def _divide(a: Formula, b: Formula) -> Formula:
    return None if b == 0 else case((call("=", b, 0.0), None), otherwise=call("/", a, b))


def _bounded(logarithm: Formula, result: Formula) -> Formula:
    too_small = call("<", logarithm, -LARGEST_EXPONENT)
    return case((call(">", logarithm, LARGEST_EXPONENT), None), (too_small, 0.0), otherwise=result)


def _power(a: Formula, b: Formula) -> Formula:
    of_zero = case((call("<", b, 0.0), None), otherwise=_indicator(call("=", b, 0.0)))
    if a == 0:
        return of_zero
    fraction = case((call("<", a, 0.0), call("-", b, _floor(b))), otherwise=0.0)
    bounded = _bounded(call("*", b, call("ln", call("abs", a))), call("pow", a, b))
    return case((call("=", a, 0.0), of_zero), (call(">", fraction, 0.0), None), otherwise=bounded)


def _round(x: Formula) -> Formula:
    """Round a half away from zero. Databases' own functions differ on that."""
    whole = _floor(call("abs", x))
    up = case((call("<", call("-", call("abs", x), whole), 0.5), 0.0), otherwise=1.0)
    return _signed(x, call("+", whole, up))


def _months(a: Formula, b: Formula, period: Formula, definitions: Definitions) -> Formula:
    start, end = (_month_and_day(day, definitions) for day in (a, b))
    span = definitions.name(call("-", end, start))
    return _signed(span, quotient(quotient(call("abs", span), 32.0), period))


def _floor(x: Formula) -> Formula:
    nearest = nearest_whole(x)
    return call("-", nearest, case((call(">", nearest, x), 1.0), otherwise=0.0))


def _signed(like: Formula, size: Formula) -> Formula:
    return case((call("<", like, 0.0), call("-", 0.0, size)), otherwise=size)


def _month_and_day(days: Formula, definitions: Definitions) -> Formula:
    """Follow the calendar of `machine._month_and_day`, with no database's date functions."""
    name = definitions.name
    shifted = call("+", days, 719_468.0)
    era = name(quotient(shifted, 146_097.0))
    day = name(call("-", shifted, call("*", era, 146_097.0)))
    leap_days = call("-", quotient(day, 1_460.0), quotient(day, 36_524.0))
    year = name(quotient(call("-", call("-", day, leap_days), quotient(day, 146_096.0)), 365.0))
    before = call("+", call("*", 365.0, year), quotient(year, 4.0))
    day = name(call("-", day, call("-", before, quotient(year, 100.0))))
    month = name(quotient(call("+", call("*", 5.0, day), 2.0), 153.0))
    months = call("+", call("*", 4_800.0, era), call("*", 12.0, year), month)
    first = quotient(call("+", call("*", 153.0, month), 2.0), 5.0)
    return call("+", call("*", 32.0, months), call("-", day, first))


# Each operation of `machine._apply` as a formula of its three operands. The first table's handle
# null themselves. The second's are given no null, and also get the `Definitions`.
_NULL_AWARE: dict[Op, Callable[[Formula, Formula, Formula], Formula]] = {
    Op.AND: lambda a, b, c: _and_or(a, b, decisive=0.0),
    Op.OR: lambda a, b, c: _and_or(a, b, decisive=1.0),
    Op.IS_NULL: lambda a, b, c: _indicator(call("is null", a)),
    Op.IF: lambda a, b, c: _if(a, b, c, if_null=c),
    Op.IF_KNOWN: lambda a, b, c: _if(a, b, c, if_null=None),
    Op.COALESCE: lambda a, b, c: _or_else(a, b),
}
_NUMERIC: dict[Op, Callable[..., Formula]] = {
    Op.ADD: lambda a, b, *_: call("+", a, b),
    Op.SUBTRACT: lambda a, b, *_: call("-", a, b),
    Op.MULTIPLY: lambda a, b, *_: call("*", a, b),
    Op.DIVIDE: lambda a, b, *_: _divide(a, b),
    Op.LESS: lambda a, b, *_: _indicator(call("<", a, b)),
    Op.AT_MOST: lambda a, b, *_: _indicator(call("<=", a, b)),
    Op.EQUAL: lambda a, b, *_: _indicator(call("=", a, b)),
    Op.LEAST: lambda a, b, *_: case((call("<", b, a), b), otherwise=a),
    Op.GREATEST: lambda a, b, *_: case((call(">", b, a), b), otherwise=a),
    Op.ABS: lambda a, *_: call("abs", a),
    Op.FLOOR: lambda a, *_: _floor(a),
    Op.ROUND: lambda a, *_: _round(a),
    Op.LN: lambda a, *_: case((call(">", a, 0.0), call("ln", a)), otherwise=None),
    Op.EXP: lambda a, *_: _bounded(a, call("exp", a)),
    Op.POWER: lambda a, b, *_: _power(a, b),
    Op.MONTHS: _months,
}
