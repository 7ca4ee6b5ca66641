import math

import pytest
from scipy import integrate

from riskplane.models.metrics import backtests

approx = pytest.approx


@pytest.mark.parametrize(("pd", "defaults", "loans"), [(0.02, 5, 100), (0.1, 0, 20), (0.5, 9, 10)])
def test_jeffreys_is_the_posterior_chance_that_the_true_rate_is_under_the_pd(pd, defaults, loans):
    def mass(up_to):
        # With rate = sin^2 t, the Jeffreys prior is flat in t.
        def likelihood(t):
            return math.sin(t) ** (2 * defaults) * math.cos(t) ** (2 * (loans - defaults))

        return integrate.quad(likelihood, 0, math.asin(math.sqrt(up_to)), epsabs=0)[0]

    assert backtests.jeffreys_p_value(pd, defaults, loans) == approx(mass(pd) / mass(1))
    assert mass(backtests.jeffreys_interval(defaults, loans)[1]) / mass(1) == approx(0.975)


@pytest.mark.parametrize(("pd", "defaults", "loans"), [(0.04, 1, 1), (0.1, 0, 20), (0.05, 9, 90)])
def test_binomial_tails_by_summing(pd, defaults, loans):
    chances = [math.comb(loans, k) * pd**k * (1 - pd) ** (loans - k) for k in range(loans + 1)]
    expected = sum(chances[defaults:]), sum(chances[: defaults + 1])
    assert backtests.binomial_p_values(pd, defaults, loans) == approx(expected)


def test_auc_change_by_hand():
    # A fall of 0.04 is two standard errors of 0.02.
    assert backtests.auc_change_p_value(0.80, 0.76, 0.02**2) == approx(0.02275, abs=1e-5)
    assert backtests.auc_change_p_value(0.76, 0.80, 0.02**2) == approx(0.97725, abs=1e-5)
    assert backtests.auc_change_p_value(0.80, 1.0, 0.0) is None


@pytest.mark.parametrize(
    ("counts", "variation", "index"),
    [([5, 5, 5, 5], 0, 0), ([8, 0, 0, 0], math.sqrt(3), 1), ([3, 3, 0, 0], 1, 0.5)],
)
def test_concentration_by_hand(counts, variation, index):
    found = backtests.concentration(counts)
    assert (found.coefficient_of_variation, found.herfindahl_index) == approx((variation, index))


@pytest.mark.parametrize("counts", [[7], [0, 0]])
def test_concentration_needs_two_grades_and_a_loan(counts):
    assert backtests.concentration(counts) is None
