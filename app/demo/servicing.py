"""Simulated loans, month by month, as a servicing system would report them."""

import csv
import random
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from riskplane.app import demo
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


def write_training_file(folder: Path) -> Path:
    """Write the sample with each loan's age at its end, drawn as the sample traffic's is.

    Every default falls within the PD's window, so the PD is learned from the real outcomes alone.
    """
    rows, draw = demo.sample_rows(), random.Random(0)
    for row in rows:
        if row[demo.TARGET] == demo.BAD_LABEL:
            age = _first_missed_payment(draw) + BAD_DAYS // 30
        else:
            age = 1 + int(draw.expovariate(_REPAID_EARLY_A_MONTH))
        row[demo.MONTHS] = str(min(age, int(row[demo.TERM])))
    path = folder / "german_credit_with_simulated_months.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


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
            yield from _history(loan, loan.number in bad, today, draw)


def _first_missed_payment(draw: random.Random) -> int:
    return round(draw.triangular(1, 9, 2))


def _history(loan: SampleLoan, is_bad: bool, today: date, draw: random.Random) -> Iterator[Sent]:
    """A bad loan stops paying in time to be `BAD_DAYS` late within a year. A good one cures."""
    stops_at = min(_first_missed_payment(draw), loan.months) if is_bad else None
    behind = 0
    for age in count():
        month = months_after(loan.booked_on.replace(day=1), age)
        if month > today:
            return
        if stops_at:
            behind = max(age - stops_at + 1, 0)
        elif age:
            behind = behind + 1 if draw.random() < _MISSES_A_PAYMENT[behind] else 0
        days, owed = max(30 * behind - 15, 0), loan.amount * (1 - (age - behind) / loan.months)
        status: Status = "written_off" if days >= _WRITTEN_OFF_AT_DAYS else "open"
        if not (is_bad or behind) and (owed <= 0 or draw.random() < _REPAID_EARLY_A_MONTH):
            status, owed = "closed", 0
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
