"""Simulated outcomes, since the model has seen the sample's own."""

import random
from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby

import numpy as np

from riskplane.app.db.tables import now
from riskplane.app.decisions.writing import Entry
from riskplane.app.loans.outcomes import Outcome
from riskplane.models.evaluation.vintages import months_after

_BAD_COHORT_MONTHS_AGO = 7
_BAD_COHORT_TIMES = 3
_SHARE_REPAID_EARLY = 0.15


def undated_outcomes(loans: Sequence[Entry], draw: random.Random) -> list[Outcome]:
    bad = _defaulters(loans, draw)
    return [Outcome(decision_id=loan.id, defaulted=loan.id in bad) for loan in loans]


def dated_outcomes(loans: Sequence[Entry], draw: random.Random, drift: bool) -> list[Outcome]:
    """A PD is of the first year. With `drift`, one recent month's loans do far worse."""
    today, outcomes = now().date(), []
    bad_cohort = months_after(today.replace(day=1), -_BAD_COHORT_MONTHS_AGO)
    for month, own in groupby(loans, lambda loan: loan.created_at.date().replace(day=1)):
        cohort = list(own)
        bad = _defaulters(cohort, draw, _BAD_COHORT_TIMES if drift and month == bad_cohort else 1)
        for loan in cohort:
            booked = loan.created_at.date()
            goes_bad = booked + timedelta(round(draw.triangular(30, 360, 120)))
            defaulted = goes_bad if loan.id in bad and goes_bad <= today else None
            repaid = booked + timedelta(draw.randint(60, 720))
            repays_early = loan.id not in bad and draw.random() < _SHARE_REPAID_EARLY
            is_closed = repays_early and repaid <= today
            outcomes.append(
                Outcome(
                    decision_id=loan.id,
                    booked_on=booked,
                    observed_on=repaid if is_closed else today,
                    defaulted_on=defaulted,
                    status="closed" if is_closed else "open",
                )
            )
    return outcomes


def _defaulters(loans: Sequence[Entry], draw: random.Random, times: float = 1) -> set[str]:
    """Each loan defaults with so many times its PD.

    By systematic sampling: in order of PD, a loan defaults where an offset + the running sum of
    PDs passes a whole number. So every grade is within one default of its prediction.
    """
    pds = {loan.id: min(times * (loan.probability_of_default or 0), 1) for loan in loans}
    ids = sorted(pds, key=pds.__getitem__)
    defaults = np.diff(np.floor(np.cumsum([draw.random(), *(pds[id] for id in ids)])))
    return {id for id, count in zip(ids, defaults.tolist(), strict=True) if count}
