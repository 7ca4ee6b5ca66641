"""Simulated loans, month by month, as a servicing system would report them."""

import random
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import count, groupby
from typing import NamedTuple

import numpy as np

from riskplane.app.loans.history import Status
from riskplane.app.loans.outcomes import Sent
from riskplane.models.evaluation.vintages import months_after

BAD_DAYS = 90

_BAD_COHORT_MONTHS_AGO = 7
_BAD_COHORT_TIMES = 3
_WRITTEN_OFF_AT_DAYS = 180
_REPAID_EARLY_A_MONTH = 0.008
_MISSES_A_PAYMENT = (0.04, 0.25, 0.2, 0)
"""The chance that a good loan misses one more, by how many it is behind."""


class SampleLoan(NamedTuple):
    number: str
    booked_on: date
    probability_of_default: float
    amount: float
    months: int


class Ending(NamedTuple):
    is_bad: bool
    age: int
    """The months until it is `BAD_DAYS` late, or else until it is repaid."""


def defaulters(loans: Sequence[SampleLoan], draw: random.Random, times: float = 1) -> set[str]:
    """Draw the loans that default, each with a probability of `times` x its PD.

    This is systematic sampling: in order of PD, a loan defaults where an offset + the running sum
    of PDs passes a whole number. So every grade is within one default of its prediction.
    """
    pds = {loan.number: min(times * loan.probability_of_default, 1) for loan in loans}
    ids = sorted(pds, key=pds.__getitem__)
    defaults = np.diff(np.floor(np.cumsum([draw.random(), *(pds[id] for id in ids)])))
    return {id for id, count in zip(ids, defaults.tolist(), strict=True) if count}


def monthly_reports(
    loans: Sequence[SampleLoan], today: date, draw: random.Random, drift: bool
) -> Iterator[Sent]:
    """Draw histories from one-year PDs. With `drift`, one recent cohort does far worse."""
    bad_cohort = months_after(today.replace(day=1), -_BAD_COHORT_MONTHS_AGO)
    for month, own in groupby(loans, lambda loan: loan.booked_on.replace(day=1)):
        cohort = list(own)
        bad = defaulters(cohort, draw, _BAD_COHORT_TIMES if drift and month == bad_cohort else 1)
        for loan in cohort:
            yield from loan_months(loan, draw_ending(loan, loan.number in bad, draw), today, draw)


def draw_ending(loan: SampleLoan, is_bad: bool, draw: random.Random) -> Ending:
    """A bad loan defaults within a year, and a few good ones are repaid early."""
    if is_bad:
        age = round(draw.triangular(1, 9, 2)) + BAD_DAYS // 30
    else:
        age = 1 + int(draw.expovariate(_REPAID_EARLY_A_MONTH))
    return Ending(is_bad, min(age, loan.months))


def loan_months(
    loan: SampleLoan, ending: Ending, today: date, draw: random.Random
) -> Iterator[Sent]:
    """Yield a report for each month. A bad loan stops paying, and a good one's arrears cure."""
    behind, due_day = 0, min(loan.booked_on.day, 28)
    for age in count():
        month = months_after(loan.booked_on.replace(day=1), age)
        if month > today:
            return
        if ending.is_bad:
            behind = max(age - ending.age + BAD_DAYS // 30 + 1, 0)
        elif age:
            behind = behind + 1 if draw.random() < _MISSES_A_PAYMENT[behind] else 0
        days, owed = max(30 * behind - due_day, 0), loan.amount * (1 - (age - behind) / loan.months)
        status: Status = "written_off" if days >= _WRITTEN_OFF_AT_DAYS else "open"
        if not ending.is_bad and age == ending.age:
            status, days, owed = "closed", 0, 0
        yield Sent(
            loan=loan.number,
            booked_on=loan.booked_on,
            observed_on=min(months_after(month, 1) - timedelta(1), today),
            status=status,
            days_past_due=days,
            balance=round(owed, 2),
        )
        if status != "open":
            return
