"""Expressions answer as a calculator would, on amounts and rates as lenders type them."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskplane.models.deciding.rules import RuleResults
from riskplane.models.deciding.strategy import Outputs, Strategy
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.policy import Policy

SCHEMA = InputSchema(
    fields=tuple(Field(name=name, kind="number", nullable=True, example=0) for name in "abcd")
)
CENT = Decimal("0.01")
seeded = settings(derandomize=True, max_examples=150, deadline=None)


def typed(most_digits, places):
    """Numbers of every length alike, where Hypothesis alone would favour the short ones."""
    whole = st.integers(1, most_digits).flatmap(lambda n: st.integers(10 ** (n - 1), 10**n - 1))
    return whole.map(lambda number: Decimal(number).scaleb(-places))


AMOUNTS = typed(13, 2)
RATES = st.integers(2, 5).flatmap(lambda places: typed(places, places))
SIGNS = st.sampled_from([1, -1])


@cache
def compiled(text):
    return Strategy(SCHEMA, Policy(values=[{"name": "answer", "expression": text}]))


def answer(text, *numbers):
    """The expression's value, with these numbers as a, b, c and d."""
    row = np.array([[*map(float, numbers), 0, 0, 0, 0][:4]], float)
    outputs = Outputs(np.zeros(1), np.zeros(1), np.zeros(1, int), 0.0)
    return RuleResults(compiled(text), outputs, row, np.empty((1, 0))).value_cells.item()


@pytest.fixture(autouse=True, scope="module")
def _every_digit():
    with localcontext(prec=60):
        yield


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(599.50 + 583.86) / 2752 > 0.43", False),
        ("0.1 + 0.2 > 0.3", False),
        ("0.1 + 0.2 - 0.3", 0),
        ("1 / (0.1 + 0.2 - 0.3) is null", True),
        ("1000000.10 - 1000000.00", 0.1),
        ("9876543210.10 - 9876543210 - 0.10", 0),
        ("9876543210.01 > 9876543210", True),
        ("9007199254740991 - 9007199254740990", 1),
        ("0.1 * 3 in (0.2, 0.3) and 0.1 * 3 between 0.1 and 0.3", True),
        ("round(1001 * 0.015, 2)", 15.02),
        ("round(-1.005, 2)", -1.01),
        ("round(1234.56, 15)", 1234.56),
        ("round(437645679373.88 * 0.98105, 2)", 429352293749.74),
        ("round(-437645679373.88 * 0.98105, 2)", -429352293749.74),
        ("floor(1e12 - 0.00001)", 999999999999),
        ("round(1.15 * 1000, -2)", 1200),
        ("floor(3000 * 1.15 / 50) * 50", 3450),
        ("ceil(100 * 1.1) + ceil(-0.5) + ceil(0.01)", 111),
        ("floor(1 / 49 * 49)", 1),
        ("0.07 + 0.02", 0.09),
        ("abs(-1.1) + least(2.2, 9) + coalesce(null, 0.1) + case when true then 0.2 end", 3.6),
        ("1e-9 + 2e-9", 3e-9),
        ("1e308 * 0.5", 5e307),
        ("date '2026-01-01' + 0.29 * 100 = date '2026-01-30'", True),
    ],
)
def test_it_gives_what_a_calculator_gives(text, expected):
    assert answer(text) == expected


@seeded
@given(AMOUNTS, AMOUNTS, RATES, SIGNS)
def test_an_answer_is_the_float_nearest_to_the_decimal_one(a, b, c, sign):
    b *= sign
    for text, exact in {
        "a + b": a + b,
        "a * c": a * c,
        "a / b": a / b,
        "(a - b) * (1 + c / 12)": (a - b) * (1 + c / 12),
        "greatest(a, b) * c + abs(least(a, b))": max(a, b) * c + abs(min(a, b)),
    }.items():
        assert answer(text, a, b, c) == float(exact), text


@seeded
@given(AMOUNTS, typed(4, 2))
def test_the_cents_between_two_large_amounts_are_exact(a, gap):
    assert answer("b - a", a, a + gap) == float(gap)
    assert answer("b - a - c", a, a + gap, gap) == 0
    assert answer("(b - a) * 3 = c + c + c", a, a + gap, gap)


@seeded
@given(typed(10, 0), typed(2, 2), st.integers(0, 100), st.sampled_from([-CENT, 0, CENT]))
def test_a_ratio_is_at_its_limit_or_a_cent_from_it(pay, limit, share, beyond):
    rent = (pay * limit * share / 100).quantize(CENT)
    debts = pay * limit - rent + beyond
    for text, is_true in {
        "(a + b) / c > d": beyond > 0,
        "(a + b) / c >= d": beyond >= 0,
        "a / c + b / c in (2, d)": beyond == 0,
        "(a + b) / 12 / (c / 12) between -1 and d": beyond <= 0,
        "a + b < c * d": beyond < 0,
    }.items():
        assert answer(text, rent, debts, pay, limit) == is_true, text


@seeded
@given(typed(9, 0), st.integers(0, 99), SIGNS, st.sampled_from([-CENT, 0, 0, CENT]))
def test_half_a_cent_is_rounded_away_from_zero(whole, step, sign, beside):
    amount, rate = sign * (2 * whole + 1 + beside), Decimal(10 * step + 5).scaleb(-3)
    assert beside or abs(amount * rate) % CENT == CENT / 2

    fee = (amount * rate).quantize(CENT, ROUND_HALF_UP)
    assert answer("round(a * b, 2)", amount, rate) == float(fee)


@seeded
@given(typed(7, 0), typed(3, 2), SIGNS, st.sampled_from([-CENT, 0, 0, CENT]))
def test_a_multiple_of_a_step_is_its_own_floor_and_ceiling(thousands, factor, sign, beside):
    amount = sign * (5_000 * thousands + beside)
    for function, way in (("floor", ROUND_FLOOR), ("ceil", ROUND_CEILING)):
        limit = (amount * factor / 50).quantize(1, way) * 50
        assert answer(f"{function}(a * b / 50) * 50", amount, factor) == float(limit)


@seeded
@given(AMOUNTS, st.integers(1, 480), RATES)
def test_a_division_that_never_ends_loses_nothing(a, months, c):
    assert answer("a / b * b", a, months) == float(a)
    assert answer("a / b * c", a, months, c) == float(Fraction(a) / months * Fraction(c))


@seeded
@given(AMOUNTS, RATES)
def test_a_number_in_the_text_is_the_same_as_one_that_is_sent(a, b):
    assert answer(f"{a} * {b}") == answer("a * b", a, b)
