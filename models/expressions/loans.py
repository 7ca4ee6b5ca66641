"""The functions of a level-payment loan. An argument that makes no sense gives null.

The machine works out each figure for one unit that is lent, and these steps scale it.
"""

from dataclasses import replace

from riskplane.models.expressions.machine import Op
from riskplane.models.expressions.steps import Steps, Value
from riskplane.models.lifetime.money import HIGHEST_RATE
from riskplane.models.lifetime.tables import LONGEST_TERM

NONSENSE = (
    f"a term is not a whole number of months from 1 to {LONGEST_TERM}, an amount is negative, or "
    "a rate or an LGD is not a fraction from 0 to 1"
)
_LEAST_RATE = 1e-12  # A lower rate adds no cent, and is lost when it is added to 1.


def payment(steps: Steps, amount: Value, apr: Value, term: Value) -> Value:
    """Work in the language's own arithmetic, so that half a cent rounds as on a calculator."""

    def step(op: Op, *operands: Value) -> Value:
        return steps.apply(op, "number", *operands)

    # P = A r / (1 - (1 + r)^-n), or A / n at r = 0
    amount, apr, term = _amount(steps, amount), _apr(steps, apr), _term(steps, term)
    one, rate = steps.constant(1), step(Op.DIVIDE, apr, steps.constant(12))
    discount = step(Op.POWER, step(Op.ADD, one, rate), steps.negative(term))
    level = step(Op.DIVIDE, step(Op.MULTIPLY, amount, rate), step(Op.SUBTRACT, one, discount))
    is_free = steps.apply(Op.LESS, "condition", apr, steps.constant(_LEAST_RATE))
    return step(Op.IF_KNOWN, is_free, step(Op.DIVIDE, amount, term), level)


def lifetime_pd(steps: Steps, pd: Value, term: Value) -> Value:
    chance = steps.apply(Op.LIFETIME_PD, "number", _loan(steps, pd, term, steps.constant(0)))
    return replace(chance, is_a_pd=True)


def expected_loss(
    steps: Steps, pd: Value, amount: Value, apr: Value, term: Value, lgd: Value
) -> Value:
    exposure = steps.apply(Op.EXPOSURE, "number", _loan(steps, pd, term, _apr(steps, apr)))
    factors = exposure, _fraction(steps, lgd, 1), _amount(steps, amount)
    return steps.fold(Op.MULTIPLY, "number", factors)


def expected_profit(
    steps: Steps, pd: Value, amount: Value, apr: Value, term: Value, lgd: Value, funding: Value
) -> Value:
    loan = _loan(steps, pd, term, _apr(steps, apr))
    profit = steps.apply(Op.PROFIT, "number", loan, *_costs(steps, lgd, funding))
    return steps.apply(Op.MULTIPLY, "number", profit, _amount(steps, amount))


def break_even_apr(steps: Steps, pd: Value, term: Value, lgd: Value, funding: Value) -> Value:
    loan = _loan(steps, pd, term, steps.constant(0))
    return steps.apply(Op.BREAK_EVEN, "number", loan, *_costs(steps, lgd, funding))


def _loan(steps: Steps, pd: Value, term: Value, apr: Value) -> Value:
    months = _term(steps, term)
    steps.loan_terms[months.step] = months
    return steps.apply(Op.LOAN, "number", pd, months, apr)


def _costs(steps: Steps, lgd: Value, funding: Value) -> tuple[Value, Value]:
    return _fraction(steps, lgd, 1), _fraction(steps, funding, HIGHEST_RATE)


def _amount(steps: Steps, amount: Value) -> Value:
    is_negative = steps.apply(Op.LESS, "condition", amount, steps.constant(0))
    return steps.apply(Op.IF, "number", is_negative, steps.null, amount)


def _apr(steps: Steps, apr: Value) -> Value:
    if apr.field or apr.is_from_percent:
        steps.rate_columns |= apr.reads
    return _fraction(steps, apr, HIGHEST_RATE)


def _fraction(steps: Steps, number: Value, highest: float) -> Value:
    if number.literal is not None and not 0 <= number.literal <= highest:
        steps.senseless_fractions.add(number.literal)
    return _within(steps, number, 0, highest)


def _term(steps: Steps, term: Value) -> Value:
    whole = steps.apply(Op.FLOOR, "number", term)
    is_whole = steps.apply(Op.EQUAL, "condition", term, whole)
    months = steps.apply(Op.IF, "number", is_whole, whole, steps.null)
    return _within(steps, months, 1, LONGEST_TERM)


def _within(steps: Steps, number: Value, low: float, high: float) -> Value:
    ends = (steps.constant(low), number), (number, steps.constant(high))
    is_within = steps.fold(
        Op.AND, "condition", [steps.apply(Op.AT_MOST, "condition", *pair) for pair in ends]
    )
    return steps.apply(Op.IF, "number", is_within, number, steps.null)
