"""Sample traffic, so that a newcomer has something to monitor."""

import random
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import repeat
from typing import NamedTuple

import sqlalchemy as sa

from riskplane.app import demo
from riskplane.app.db.tables import decisions, now
from riskplane.app.decisions.answers import Review, StatedReason
from riskplane.app.decisions.changes import amend
from riskplane.app.decisions.reviews import store_reviews
from riskplane.app.decisions.writing import commit
from riskplane.app.demo.servicing import BAD_DAYS, SampleLoan, defaulters, monthly_reports
from riskplane.app.demo.strategy import DAYS_UNTIL_A_REVIEW, ORIGIN, sample_applicants
from riskplane.app.loans.outcomes import Sent
from riskplane.app.loans.recording import record_outcomes
from riskplane.app.registry.policies import definition_in_force
from riskplane.app.scoring.replay import offer_for
from riskplane.app.scoring.scorer_cache import ScorerCache

_SHARE_BOOKED = 0.85
_BOOKINGS_AT_A_TIME = 500
_BACK_BOOK = timedelta(60)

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


def replay_sample(
    engine: sa.Engine, days: int, per_day: int, drift: bool, days_apart: int = 1
) -> tuple[int, int]:
    """Log decisions dated over the past days, on the `demo` channel, and what came of them.

    With `drift`, the later half ask for larger, longer loans. Returns the decisions and the loans.
    """
    scorers = ScorerCache(engine)
    scorer = scorers.find(demo.MODEL)
    declared = scorer.engine.policy.input_fields
    inputs = [name for name in _INPUTS if name in declared and declared[name].kind == "category"]
    sample, draw = sample_applicants(engine, scorer.version), random.Random(0)
    logged, takes_up = 0, random.Random(1)
    loans: dict[str, SampleLoan] = {}
    for days_ago in range(days - 1, -1, -days_apart):
        applicants, accepted = [], []
        for _ in range(round(per_day * draw.uniform(0.7, 1.3))):
            applicant = _applicant(sample, draw, stretched=drift and days_ago < days / 2)
            for name in inputs:
                [applicant[name]] = draw.choices([*_INPUTS[name]], [*_INPUTS[name].values()])
            applicants.append(applicant)
            accepted.append(scorer.accept(applicant, reference=f"sample-{uuid.uuid4().hex[:8]}"))
        entries = scorer.entries(accepted, repeat(ORIGIN), now() - timedelta(days_ago))
        commit(engine, entries)
        logged += len(accepted)
        if days_ago >= DAYS_UNTIL_A_REVIEW:
            rows = list(map(_Logged, *(entries[name] for name in _Logged._fields)))
            asked = dict(zip(entries["id"], applicants, strict=True))
            for row in _approved_after_review(engine, scorers, rows, draw):
                if takes_up.random() < _SHARE_BOOKED:
                    loans[row.id] = _loan(row, asked[row.id])
    _book(engine, loans)
    _report(engine, list(loans.values()), draw, drift, is_monthly=days > 365)
    return logged, len(loans)


def _loan(row: _Logged, applicant: dict[str, str | int]) -> SampleLoan:
    amount, months = (int(applicant[name]) for name in _LOAN)
    pd = row.probability_of_default or 0
    return SampleLoan(f"sample-loan-{row.id[-12:]}", row.created_at.date(), pd, amount, months)


def _book(engine: sa.Engine, loans: dict[str, SampleLoan]) -> None:
    ids = list(loans)
    for start in range(0, len(ids), _BOOKINGS_AT_A_TIME):
        theirs = decisions.c.id.in_(ids[start : start + _BOOKINGS_AT_A_TIME])
        with engine.begin() as connection:
            found = connection.execute(sa.select(*decisions.c["seq", "id"]).where(theirs)).all()
            bookings = {
                seq: {
                    "taken_on": loans[id].booked_on,
                    "loan_number": loans[id].number,
                    "offer_taken": "request",
                }
                for seq, id in found
            }
            amend(connection, bookings)


def _report(
    engine: sa.Engine, loans: list[SampleLoan], draw: random.Random, drift: bool, is_monthly: bool
) -> None:
    """Report the loans' months, with a back book. In a year or less, none would be tested."""
    if not is_monthly:
        bad = defaulters(loans, draw)
        undated = [Sent(loan=loan.number, defaulted=loan.number in bad) for loan in loans]
        record_outcomes(engine, undated, ORIGIN.caller, demo.MODEL)
        return
    back_book = [
        loan._replace(number=f"{loan.number}-old", booked_on=loan.booked_on - _BACK_BOOK)
        for loan in loans
        if loan.booked_on < loans[0].booked_on + _BACK_BOOK
    ]
    reports = list(monthly_reports(back_book + loans, now().date(), draw, drift))
    with engine.connect() as connection:
        if not definition_in_force(connection, demo.MODEL).bad_days:  # as in an older demo
            reports = [r._replace(defaulted=(r.days_past_due or 0) >= BAD_DAYS) for r in reports]
    record_outcomes(engine, reports, ORIGIN.caller, demo.MODEL, back_book=True)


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
