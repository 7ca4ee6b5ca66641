"""What a level-payment loan is expected to lose and to earn, for each unit that is lent.

Rates are yearly fractions, paid monthly. Each array has a hazard for each month that is left, so
its length is the term. With the monthly rate r, the instalment P, and S(0) = B(0) = 1:

    B(t) = B(t-1) (1 + r) - P       the balance
    d(t) = S(t-1) hd(t),  q(t) = S(t-1) hp(t),  S(t) = S(t-1) - d(t) - q(t)
"""

import math

from riskplane.models.arrays import Floats
from riskplane.models.compiling import compiled

HIGHEST_RATE = 1.0
"""100% a year. A higher rate is taken for a mistake, such as 7.9 for 7.9%."""
_HIGHEST_BREAK_EVEN = 10.0


@compiled(error_model="numpy")
def instalment(apr: float, term: int) -> float:
    # P = r / (1 - (1 + r)^-n)
    rate = apr / 12
    return rate / -math.expm1(-term * math.log1p(rate)) if rate else 1 / term


@compiled(error_model="numpy")
def fill_balances(apr: float, balances: Floats) -> None:
    """Write B(0) to B(n - 1). They are worked out backwards, where rounding errors shrink."""
    payment, balance = instalment(apr, len(balances)), 0.0
    for month in range(len(balances) - 1, -1, -1):
        balances[month] = balance = (balance + payment) / (1 + apr / 12)


@compiled()
def lifetime_pd(default: Floats, prepayment: Floats) -> float:
    total = 0.0
    for month in range(len(default) - 1, -1, -1):
        total = default[month] + (1 - default[month] - prepayment[month]) * total
    return total


@compiled(error_model="numpy")
def exposure_at_default(default: Floats, prepayment: Floats, apr: float) -> float:
    """Return the sum of d(t) B(t-1). Times the LGD, it is the expected loss."""
    payment, balance, total = instalment(apr, len(default)), 0.0, 0.0
    for month in range(len(default) - 1, -1, -1):
        balance = (balance + payment) / (1 + apr / 12)
        total = default[month] * balance + (1 - default[month] - prepayment[month]) * total
    return total


@compiled(error_model="numpy")
def expected_profit(
    default: Floats, prepayment: Floats, apr: float, lgd: float, funding_rate: float
) -> float:
    """Return the cash, discounted monthly at the funding rate, less what was lent.

    cash in month t = (S(t-1) - d(t)) P + q(t) B(t) + d(t) B(t-1) (1 - LGD)
    """
    payment, after, value = instalment(apr, len(default)), 0.0, 0.0
    shrink, discount = 1 / (1 + apr / 12), 1 / (1 + funding_rate / 12)
    for month in range(len(default) - 1, -1, -1):
        hd, hp, before = default[month], prepayment[month], (after + payment) * shrink
        cash = (1 - hd) * payment + hp * after + hd * before * (1 - lgd)
        value, after = (cash + (1 - hd - hp) * value) * discount, before
    return value - 1


@compiled(error_model="numpy")
def break_even_apr(default: Floats, prepayment: Floats, lgd: float, funding_rate: float) -> float:
    """Return the rate at which the expected profit is 0, or NaN if it is above 1,000%.

    Profit is nearly linear in the rate, so the secant method needs only a few steps.
    """
    apr, earlier = funding_rate + 0.1, funding_rate
    earlier_profit = expected_profit(default, prepayment, earlier, lgd, funding_rate)
    for _ in range(50):
        profit = expected_profit(default, prepayment, apr, lgd, funding_rate)
        if abs(profit) < 1e-13 or abs(apr - earlier) < 1e-14:
            return max(apr, 0.0) if apr <= _HIGHEST_BREAK_EVEN else math.nan
        step = profit * (apr - earlier) / (profit - earlier_profit)
        apr, earlier, earlier_profit = apr - step, apr, profit
    return math.nan
