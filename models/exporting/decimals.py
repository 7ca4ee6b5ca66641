"""The arithmetic of `expressions/decimals.py` as formulas, operation for operation.

Each named formula costs SQL a stage, so parts are written out again where the service keeps them.
"""

from typing import NamedTuple

from riskplane.models.exporting.formulas import (
    Definitions,
    Formula,
    Variable,
    call,
    case,
    piecewise,
)
from riskplane.models.expressions.decimals import (
    ALL_WHOLE,
    DECADES,
    LEAST_REMAINDER,
    SCALES,
    SPLITTER,
)


class Number(NamedTuple):
    value: Formula
    remainder: Formula = 0.0


class Decimals:
    def __init__(self, definitions: Definitions) -> None:
        self._name = definitions.name

    def cell(self, x: Variable) -> Number:
        size = self._name(case((call("is null", x), 0.0), otherwise=call("abs", x)))
        scale = self._name(piecewise(size, DECADES, SCALES))
        digits = self._name(
            case((call("is null", x), None), otherwise=nearest_whole(call("*", x, scale)))
        )
        typed = (
            call("=", call("/", digits, scale), x),
            call("/", _residual(digits, x, scale), scale),
        )
        return Number(x, self._name(case((call("is null", x), 0.0), typed, otherwise=0.0)))

    def add(self, a: Number, b: Number) -> Number:
        total = call("+", a.value, b.value)
        part_of_b = call("-", total, a.value)
        error = call(
            "+", call("-", a.value, call("-", total, part_of_b)), call("-", b.value, part_of_b)
        )
        correction = call("+", error, call("+", a.remainder, b.remainder))
        cancelled = (call("is null", total), None), (call("=", total, 0.0), 0.0)
        return self._corrected(total, case(*cancelled, otherwise=correction))

    def multiply(self, a: Number, b: Number) -> Number:
        rests = call("+", call("*", a.value, b.remainder), call("*", a.remainder, b.value))
        correction = call("+", _product_error(a.value, b.value), rests)
        return self._corrected(call("*", a.value, b.value), correction)

    def divide(self, a: Number, b: Number, quotient: Formula) -> Number:
        """Correct the quotient of the two floats, which is null where there is none."""
        rests = call("-", a.remainder, call("*", quotient, b.remainder))
        left_over = call("+", _residual(a.value, quotient, b.value), rests)
        correction = case(
            (call("is null", quotient), None), otherwise=call("/", left_over, b.value)
        )
        return self._corrected(quotient, correction)

    def settle(self, whole: Formula, x: Number, edge: Formula) -> Number:
        null, is_whole = call("is null", x.value), call("<=", ALL_WHOLE, call("abs", x.value))
        onwards = case((call("<", whole, edge), -1.0), otherwise=1.0)
        falls_short = call("<", call("*", x.remainder, onwards), -LEAST_REMAINDER)
        at_the_edge = case((falls_short, call("-", whole, onwards)), otherwise=whole)
        on_edge = call("=", x.value, edge), at_the_edge
        value = case((null, None), (is_whole, whole), on_edge, otherwise=whole)
        rest = case((null, 0.0), (is_whole, x.remainder), otherwise=0.0)
        return Number(self._name(value), self._name(rest))

    def _corrected(self, estimate: Formula, correction: Formula) -> Number:
        estimate, correction = self._name(estimate), self._name(correction)
        nearest = call("+", estimate, correction)
        remainder = call("-", correction, call("-", nearest, estimate))
        return Number(self._name(nearest), self._name(remainder))


def nearest_whole(x: Formula) -> Formula:
    """Round a half to the even side. JPMML's own functions for rounding stop at 2^31."""
    return case(
        (call("<=", ALL_WHOLE, call("abs", x)), x),
        (call("<", x, 0.0), call("+", call("-", x, ALL_WHOLE), ALL_WHOLE)),
        otherwise=call("-", call("+", x, ALL_WHOLE), ALL_WHOLE),
    )


def negative(x: Formula) -> Formula:
    return 0.0 - x if isinstance(x, float) else call("-", 0.0, x)


def _residual(target: Formula, a: Formula, b: Formula) -> Formula:
    return call("-", call("-", target, call("*", a, b)), _product_error(a, b))


def _product_error(a: Formula, b: Formula) -> Formula:
    upper_a, upper_b = _upper_half(a), _upper_half(b)
    lower_a, lower_b = call("-", a, upper_a), call("-", b, upper_b)
    return call(
        "+",
        call("-", call("*", upper_a, upper_b), call("*", a, b)),
        call("*", upper_a, lower_b),
        call("*", lower_a, upper_b),
        call("*", lower_a, lower_b),
    )


def _upper_half(x: Formula) -> Formula:
    scaled = call("*", x, SPLITTER)
    return call("-", scaled, call("-", scaled, x))
