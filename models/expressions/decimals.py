"""Decimal answers from binary numbers, by carrying what each float misses of its number.

The float of 0.1 is about 5.6e-18 too large. With that *remainder* beside it, a number is held to
about 31 digits (double-double arithmetic), and each result's float is the nearest one to the true
result. So 0.1 + 0.2 is the very float that 0.3 is read as, and a comparison, a rounding or an
answer needs the float alone.

The error terms are Knuth's for a sum and Dekker's for a product. They take only +, - and *, so
`exporting/decimals.py` gets the same bits from SQL and PMML. The two files must change together.
"""

import math
from fractions import Fraction

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.compiling import compiled

Number = tuple[float, float]
"""A float, and its remainder."""

DECADES = tuple(float(f"1e{power}") for power in range(-7, 15))
SCALES = tuple(float(10**power) for power in range(len(DECADES), -1, -1))
"""Below `DECADES[k]`, `SCALES[k]` makes a decimal of 15 digits whole. Each is an exact float."""
SPLITTER = 2.0**27 + 1
ALL_WHOLE = 2.0**52
"""From here up every float is whole, so adding it to a smaller number rounds that number."""
LEAST_REMAINDER = 1e-9
"""A larger remainder is made of real digits that a long number's float has no room for."""
MOST_FACTORS = 1_000
"""A higher power is worked out in binary."""

_DECADES, _SCALES = np.array(DECADES), np.array(SCALES)
_SCALES_TO_14_DIGITS = np.maximum(_SCALES / 10, 1)


def remainder_of_constant(number: float) -> float:
    """Return what the float misses of the shortest decimal that is read as it."""
    return float(Fraction(repr(number)) - Fraction(number)) if math.isfinite(number) else 0.0


@compiled(error_model="numpy")
def remainder_of_cell(x: float) -> float:
    """Return what the float misses of the decimal that was typed, if that has at most 15 digits.

    Any other float, such as a PD, stands for itself.
    """
    if x == np.floor(x) or math.isnan(x):
        return 0.0
    scale = _SCALES[np.searchsorted(_DECADES, abs(x), side="right")]
    digits = np.rint(x * scale)
    return _residual(digits, x, scale) / scale if digits / scale == x else 0.0


@compiled(error_model="numpy")
def add(a: float, rest_of_a: float, b: float, rest_of_b: float) -> Number:
    total = a + b
    if total == 0:  # Numbers that compare as equal must cancel, and leave no remainder.
        return 0.0, 0.0
    part_of_b = total - a
    error = (a - (total - part_of_b)) + (b - part_of_b)
    return _corrected(total, error + (rest_of_a + rest_of_b))


@compiled(error_model="numpy")
def multiply(a: float, rest_of_a: float, b: float, rest_of_b: float) -> Number:
    return _corrected(a * b, _product_error(a, b) + (a * rest_of_b + rest_of_a * b))


@compiled(error_model="numpy")
def divide(a: float, rest_of_a: float, b: float, rest_of_b: float) -> Number:
    # (a + r) / (b + s) = q + (a - q b + r - q s) / b, to the first order in r and s.
    quotient = a / b
    left_over = _residual(a, quotient, b) + (rest_of_a - quotient * rest_of_b)
    return _corrected(quotient, left_over / b)


@compiled(error_model="numpy")
def power(a: float, rest_of_a: float, exponent: float) -> Number:
    """Raise to a whole power by repeated squaring."""
    square = divide(1.0, 0.0, a, rest_of_a) if exponent < 0 else (a, rest_of_a)
    result, bits = (1.0, 0.0), int(abs(exponent))
    while bits:
        if bits & 1:
            result = multiply(*result, *square)
        square, bits = multiply(*square, *square), bits >> 1
    return result


@compiled(error_model="numpy")
def settle(whole: float, x: float, rest_of_x: float, edge: float) -> Number:
    """Correct the `whole` that x's float was rounded to, if only the float reached its `edge`.

    A floor's edge is the whole number itself, and a round's is the half on the side of zero.
    """
    if abs(x) >= ALL_WHOLE:
        return whole, rest_of_x
    onwards = -1.0 if whole < edge else 1.0
    falls_short = x == edge and rest_of_x * onwards < -LEAST_REMAINDER
    return whole - onwards if falls_short else whole, 0.0


@compiled(error_model="numpy")
def _corrected(estimate: float, correction: float) -> Number:
    if not math.isfinite(correction):  # Splitting a factor overflows above 1e300.
        return estimate, 0.0
    nearest = estimate + correction
    return nearest, correction - (nearest - estimate)


@compiled(error_model="numpy")
def _residual(target: float, a: float, b: float) -> float:
    """Return target - a b, for a product that is close to the target."""
    return (target - a * b) - _product_error(a, b)


@compiled(error_model="numpy")
def _product_error(a: float, b: float) -> float:
    """Return what the float of a b misses. Products of 26-bit halves are exact."""
    upper_a, upper_b = _upper_half(a), _upper_half(b)
    lower_a, lower_b = a - upper_a, b - upper_b
    return upper_a * upper_b - a * b + upper_a * lower_b + lower_a * upper_b + lower_a * lower_b


@compiled(error_model="numpy")
def _upper_half(x: float) -> float:
    return x * SPLITTER - (x * SPLITTER - x)


def rounded(values: Floats, decimals: int) -> Floats:
    """Round as Python's `round` does, to the last bit, since logged scores must replay.

    `np.round` scales first, which can turn 2.67499999 into a tie.
    """
    scaled = values * 10.0**decimals
    whole = np.rint(scaled)
    result = whole / 10.0**decimals
    unsure = (np.abs(scaled - whole) == 0.5) | (np.abs(scaled) >= 2.0**52)
    for position in unsure.nonzero()[0]:
        result[position] = round(float(values[position]), decimals)
    return result


def without_noise(amounts: Floats) -> Floats:
    """Keep 14 digits. A PD comes from log-odds, so the digits after those are a float's errors."""
    scale = _SCALES_TO_14_DIGITS[np.searchsorted(_DECADES, amounts, side="right")]
    return np.rint(amounts * scale) / scale
