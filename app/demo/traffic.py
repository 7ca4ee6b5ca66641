"""Sample traffic, so that a newcomer has something to monitor."""

import random
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby, repeat
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from riskplane.app import demo
from riskplane.app.db.tables import now
from riskplane.app.decisions.answers import Review, StatedReason
from riskplane.app.decisions.reviews import store_reviews
from riskplane.app.decisions.writing import commit
from riskplane.app.demo.strategy import DAYS_UNTIL_A_REVIEW, ORIGIN, sample_applicants
from riskplane.app.loans.outcomes import Outcome
from riskplane.app.loans.recording import record_outcomes
from riskplane.app.scoring.replay import offer_for
from riskplane.app.scoring.scorer_cache import ScorerCache
from riskplane.models.evaluation.vintages import months_after

_BAD_COHORT_MONTHS_AGO = 7
_BAD_COHORT_TIMES = 3
_SHARE_REPAID_EARLY = 0.15

_SHARE_OVERTURNED = {"refer": 0.4, "decline": 0.03, "approve": 0.01}
_UNVERIFIED = StatedReason(code="INCOME-PROOF", text="We could not verify your income")
_LOAN = ("amount", "duration_months")
_SHARE_OF_ANOTHER = 0.3
_INPUTS = {
    "dealer": {"North": 4, "South": 3, "East": 2, "West": 1},
    "channel": {"branch": 5, "web": 4, "phone": 1},
}


class _Logged(NamedTuple):
    """The columns of the log that a sample decision's review and outcome depend on."""

    id: str
    created_at: datetime
    probability_of_default: float | None
    decision: str | None


def dated_outcomes(loans: Sequence[_Logged], draw: random.Random, drift: bool) -> list[Outcome]:
    """Draw dated outcomes from one-year PDs. With `drift`, one recent cohort does far worse."""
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


def _defaulters(loans: Sequence[_Logged], draw: random.Random, times: float = 1) -> set[str]:
    """Draw the loans that default, each with a probability of `times` x its PD.

    This is systematic sampling: in order of PD, a loan defaults where an offset + the running sum
    of PDs passes a whole number. So every grade is within one default of its prediction.
    """
    pds = {loan.id: min(times * (loan.probability_of_default or 0), 1) for loan in loans}
    ids = sorted(pds, key=pds.__getitem__)
    defaults = np.diff(np.floor(np.cumsum([draw.random(), *(pds[id] for id in ids)])))
    return {id for id, count in zip(ids, defaults.tolist(), strict=True) if count}


def replay_sample(engine: sa.Engine, days: int, per_day: int, drift: bool) -> tuple[int, int]:
    """Log decisions dated over the past days, on the `demo` channel, with reviews and outcomes.

    With `drift`, the later half ask for larger, longer loans. Returns the two counts.
    """
    scorers = ScorerCache(engine)
    scorer = scorers.find(demo.MODEL)
    declared = scorer.engine.policy.input_fields
    inputs = [name for name in _INPUTS if name in declared and declared[name].kind == "category"]
    sample, draw = sample_applicants(engine, scorer.version), random.Random(0)
    logged = 0
    loans: list[_Logged] = []
    for days_ago in reversed(range(days)):
        accepted = []
        for _ in range(round(per_day * draw.uniform(0.7, 1.3))):
            applicant = _applicant(sample, draw, stretched=drift and days_ago < days / 2)
            for name in inputs:
                [applicant[name]] = draw.choices([*_INPUTS[name]], [*_INPUTS[name].values()])
            accepted.append(scorer.accept(applicant, reference=f"sample-{uuid.uuid4().hex[:8]}"))
        entries = scorer.entries(accepted, repeat(ORIGIN), now() - timedelta(days_ago))
        commit(engine, entries)
        logged += len(accepted)
        if days_ago >= DAYS_UNTIL_A_REVIEW:
            rows = list(map(_Logged, *(entries[name] for name in _Logged._fields)))
            loans += _approved_after_review(engine, scorers, rows, draw)
    if days > 365:  # In a year or less, no dated loan would be old enough for a back-test.
        outcomes = dated_outcomes(loans, draw, drift)
    else:
        bad = _defaulters(loans, draw)
        outcomes = [Outcome(decision_id=loan.id, defaulted=loan.id in bad) for loan in loans]
    record_outcomes(engine, outcomes, ORIGIN.caller, demo.MODEL)
    return logged, len(outcomes)


def _applicant(
    sample: Sequence[dict[str, str | int]], draw: random.Random, stretched: bool
) -> dict[str, str | int]:
    """Make up a new applicant, who asks for one row's loan and has some details of another.

    A model is surer of the rows that it learned from than of new applicants, so the sample's own
    rows would look like drift in the score.
    """
    row, other = draw.choices(sample, k=2)
    applicant = {
        name: other[name] if name not in _LOAN and draw.random() < _SHARE_OF_ANOTHER else value
        for name, value in row.items()
    }
    if stretched:
        applicant["amount"] = int(row["amount"]) + 3_000
        applicant["duration_months"] = int(row["duration_months"]) + 12
    return applicant


def _approved_after_review(
    engine: sa.Engine, scorers: ScorerCache, entries: Sequence[_Logged], draw: random.Random
) -> list[_Logged]:
    """Simulate reviews, and return the decisions that end as approvals.

    The reviews are kept out of the audit trail, where they would bury what people did.
    """
    reviews = {}
    for entry in entries:
        is_overturned = draw.random() < _SHARE_OVERTURNED[entry.decision or "refer"]
        if is_overturned or entry.decision == "refer":
            approves = is_overturned and entry.decision != "approve"
            reviews[entry.id] = review = Review(
                decision="approve" if approves else "decline",
                reason="A simulated review",
                codes=[] if approves else [_UNVERIFIED["code"]],
                reasons=[] if approves else [_UNVERIFIED],
                reviewer=ORIGIN.caller,
                at=(entry.created_at + timedelta(1)).isoformat(),
            )
            if approves:
                review["terms"] = dict(offer_for(engine, scorers, entry.id).terms)
    with engine.begin() as connection:
        store_reviews(connection, reviews)
    final = {decision_id: review["decision"] for decision_id, review in reviews.items()}
    return [entry for entry in entries if final.get(entry.id, entry.decision) == "approve"]
