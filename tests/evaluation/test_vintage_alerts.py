import numpy as np
import pytest
from scipy.stats import fisher_exact

from riskplane.models.evaluation.vintages import Curve, running_high

BOOKS = 400


def book(random, sizes, rate, worse=None):
    """Monthly cohorts, the last a year old. `rate` is of the first year, and `worse` doubles it."""
    curves = []
    for position, loans in enumerate(sizes):
        months = 11 + len(sizes) - position
        monthly = np.full(months, rate / 12 * (2 if position == worse else 1))
        curves.append(Curve(loans, random.multinomial(loans, [*monthly, 0])[:-1].cumsum()))
    return curves


@pytest.mark.parametrize(
    ("cohorts", "loans", "rate"),
    [(3, 100, 0.2), (12, 500, 0.1), (12, 2_000, 0.05), (24, 300, 0.02)],
)
def test_cohorts_drawn_alike_rarely_raise_an_alert(cohorts, loans, rate):
    random = np.random.default_rng(0)
    sizes = random.integers(loans // 2, loans * 2, cohorts)

    alerts = [bool(running_high(book(random, sizes, rate))) for _ in range(BOOKS)]

    assert np.mean(alerts) <= 0.05


@pytest.mark.parametrize(("rate", "worse"), [(0.05, 11), (0.05, 6), (0.1, 2)])
def test_2000_loans_at_twice_the_rate_always_do(rate, worse):
    random = np.random.default_rng(1)
    for _ in range(BOOKS):
        found = running_high(book(random, [2_000] * 12, rate, worse))
        assert worse in [one.position for one in found]


def test_the_alert_begins_where_fishers_test_says():
    earlier = Curve(1_000, np.array([10, 50]))
    for defaults in range(15, 45):
        table = [[defaults, 400 - defaults], [50, 950]]
        beyond_chance = fisher_exact(table, alternative="greater").pvalue < 0.03
        assert bool(running_high([earlier, Curve(400, np.array([0, defaults]))])) == beyond_chance
