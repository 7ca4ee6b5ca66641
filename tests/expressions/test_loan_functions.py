"""Instalments, loss and profit, held to a worked example and to a plain month-by-month loop."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskplane.models.deciding.rules import RuleResults
from riskplane.models.deciding.strategy import Outputs, Strategy
from riskplane.models.errors import InputError
from riskplane.models.expressions.derived import Formulas
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.lifetime.curves import Curves
from riskplane.models.lifetime.tables import TermGroup
from riskplane.models.policy import Policy

NAMES = "amount", "apr", "term", "lgd", "funding"
FIELDS = tuple(Field(name=name, kind="number", nullable=True, example=1) for name in NAMES)
CALLS = {
    "instalment": "payment(amount, apr, term)",
    "chance": "lifetime_pd(term)",
    "first_year": "lifetime_pd(12)",
    "loss": "expected_loss(amount, apr, term, lgd)",
    "profit": "expected_profit(amount, apr, term, lgd, funding)",
    "break_even": "break_even_apr(term, lgd, funding)",
}
# At this PD, the hazards are 0.5% of default and 1% of prepayment in every month.
PD = sum(0.005 * 0.985**month for month in range(12))
FLAT = TermGroup(terms=[36], seen_months=36, default=[-math.log(0.995)], prepayment=[0.01])
CURVES = Curves(window_months=12, term_column="term", slope=0, groups=[FLAT])
EXAMPLE = dict(zip(NAMES, (10_000, 0.12, 36, 0.6, 0.05), strict=True))
STRATEGY = Strategy(
    InputSchema(fields=FIELDS),
    Policy(values=[{"name": name, "expression": text} for name, text in CALLS.items()]),
    curves=CURVES,
)


def results(loans, pd):
    zeros = np.zeros(len(loans), dtype=int)
    outputs = Outputs(np.array(pd), zeros, zeros, 0.0)
    return RuleResults(STRATEGY, outputs, np.array(loans, float), np.empty((len(loans), 0)))


def figures(pd=PD, **loan):
    return results([[*(EXAMPLE | loan).values()]], [pd]).values(0)


def month_by_month(pd, amount, apr, term, lgd, funding):
    """Return the loss and the profit, from the steps of the two curves."""
    rate = Fraction(apr) / 12
    payment = amount * rate / (1 - (1 + rate) ** -term) if rate else Fraction(amount, term)
    alive, balance, loss, cash = 1, amount, 0, 0
    for month, (d, q) in enumerate(np.diff(CURVES.of(pd, term), prepend=0).T, 1):
        before, balance = float(balance), balance * (1 + rate) - payment
        paid = (alive - d) * float(payment) + q * float(balance) + d * before * (1 - lgd)
        loss, cash = loss + d * before * lgd, cash + paid / (1 + funding / 12) ** month
        alive -= d + q
    return loss, cash - amount


def test_the_worked_example():
    found = figures()

    assert [round(found[name], 4) for name in ("instalment", "loss", "profit")] == [
        332.1431,
        493.7150,
        436.1637,
    ]
    assert (round(found["chance"], 6), round(found["break_even"], 8)) == (0.139877, 0.08643216)


def hundredths(most):
    return st.integers(0, most).map(lambda whole: whole / 100)


@given(st.floats(1e-4, 0.7), hundredths(100), st.integers(3, 84), hundredths(100), hundredths(20))
def test_loss_and_profit_are_those_of_a_plain_loop(pd, apr, term, lgd, funding):
    found = figures(pd, apr=apr, term=term, lgd=lgd, funding=funding)

    expected = month_by_month(pd, 10_000, apr, term, lgd, funding)
    assert (found["loss"], found["profit"]) == pytest.approx(expected, abs=1e-7)
    assert found["first_year"] == pytest.approx(pd)
    _, profit = month_by_month(pd, 10_000, found["break_even"], term, lgd, funding)
    assert profit == pytest.approx(0, abs=1e-6)


def test_a_loan_gets_the_same_bits_among_others():
    random = np.random.default_rng(0)
    loans = [[*(EXAMPLE | {"term": term}).values()] for term in random.choice([12, 36, 0], 300)]
    pds = random.choice([0.01, 0.2], 300)

    alone = [results([loan], [pd]).value_cells[0] for loan, pd in zip(loans, pds, strict=True)]

    np.testing.assert_array_equal(results(loans, pds).value_cells, alone)


@pytest.mark.parametrize(
    ("name", "nonsense"),
    [
        ("amount", [-1]),
        ("apr", [-0.01, 7.9, 12]),
        ("term", [0, -12, 36.5, 601, 1e300]),
        ("lgd", [-0.1, 60]),
        ("funding", [-0.01, 5]),
    ],
)
def test_nonsense_is_null_wherever_it_is_used(name, nonsense):
    for value in (*nonsense, math.nan):
        nulls = {figure for figure, found in figures(**{name: value}).items() if found is None}
        assert nulls == {figure for figure, text in CALLS.items() if name in text.split("(")[1]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("round(payment(amount + 1, 0.06, 1), 2)", 1006.01),
        ("round(payment(amount + 0.1, 0, 4), 2)", 250.03),
        ("power(amount * 0.0011, 2)", 1.21),
        ("power(amount / 1250, -2)", 1.5625),
        ("power(-amount, 3)", -1e9),
        ("power(amount - 991, 0.5)", 3),
        ("power(-amount, 0.5)", math.nan),
        ("power(amount - 1000, -1)", math.nan),
        ("power(amount, 500)", math.nan),
        ("exp(amount / 1000)", math.e),
        ("exp(amount)", math.nan),
        ("exp(-amount)", 0),
    ],
)
def test_a_derived_field_gets_what_a_calculator_gives(text, expected):
    np.testing.assert_equal(Formulas({"x": text}, FIELDS).run(np.array([[1e3]])).item(), expected)


def test_a_derived_field_has_no_curves():
    with pytest.raises(InputError, match="only a policy can use it"):
        Formulas({"x": "lifetime_pd(term)"}, FIELDS)
