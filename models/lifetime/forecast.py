"""The loss that is still to come on loans that are open today.

Each loan starts at its present age and balance, with S = 1, and repays in level instalments:

    loss in month t = S(t-1) hd(t) B(t-1) LGD,     hd times the scenario's and the loan's multiplier
"""

from typing import NamedTuple

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.lifetime.hazards import fill_hazards
from riskplane.models.lifetime.money import fill_balances
from riskplane.models.lifetime.tables import LONGEST_TERM, Tables


class OpenLoans(NamedTuple):
    """Each array has a cell for each loan."""

    pd: Floats
    term: Integers
    age: Integers
    apr: Floats
    balance: Floats
    loss_given_default: Floats
    multiplier: Floats
    """For its arrears."""


class Losses(NamedTuple):
    by_loan: Floats
    """(loans, 2): in the next 12 months and over its life, weighted over the scenarios."""
    by_month: Floats
    """(scenarios, months from now)"""


def forecast_losses(
    tables: Tables, loans: OpenLoans, weights: Floats, multipliers: Floats
) -> Losses:
    """Weight the scenarios' losses and not their inputs, since loss is not linear in those."""
    by_loan, by_month = _losses(tables, loans, weights, multipliers)
    return Losses(by_loan, by_month[:, : max(int((loans.term - loans.age).max()), 1)])


@compiled()
def _losses(
    tables: Tables, loans: OpenLoans, weights: Floats, multipliers: Floats
) -> tuple[Floats, Floats]:
    by_loan, by_month = np.zeros((len(loans.pd), 2)), np.zeros((len(weights), LONGEST_TERM))
    default, prepayment, owed = (
        np.empty(LONGEST_TERM),
        np.empty(LONGEST_TERM),
        np.empty(LONGEST_TERM),
    )
    for loan in range(len(loans.pd)):
        term = loans.term[loan]
        age = min(loans.age[loan], term - 1)  # A balance that has outlived its term is due at once.
        fill_hazards(tables, loans.pd[loan], term, default, prepayment)
        fill_balances(loans.apr[loan], owed[: term - age])
        for scenario in range(len(weights)):
            stress = multipliers[scenario] * loans.multiplier[loan]
            at_stake = loans.balance[loan] * loans.loss_given_default[loan]
            for month in range(term - age):
                hazard = min(default[age + month] * stress, 1.0)
                loss = at_stake * hazard * owed[month]
                at_stake *= max(1 - hazard - prepayment[age + month], 0.0)
                by_month[scenario, month] += loss
                by_loan[loan, 1] += weights[scenario] * loss
                if month < 12:
                    by_loan[loan, 0] += weights[scenario] * loss
    return by_loan, by_month
