"""Referrals, and people's decisions on them."""

from typing import Annotated

from fastapi import Query

from riskplane.app.decisions import reviews
from riskplane.app.decisions.offer import Offer
from riskplane.app.decisions.reading import Record
from riskplane.app.decisions.reviews import ReviewQueue, Verdict, WhichCases
from riskplane.app.scoring.offers import offer_for
from riskplane.app.web.dependencies import CaseReader, Reviewer, Services
from riskplane.app.web.routing import make_router

router = make_router("Decisions")


@router.get("/reviews")
def list_referrals(
    _: CaseReader, runtime: Services, which: Annotated[WhichCases, Query()]
) -> ReviewQueue:
    """Referred and not yet reviewed, oldest first."""
    with runtime.engine.connect() as connection:
        return reviews.review_queue(connection, which)


@router.post("/decisions/{decision_id}/review")
def review_decision(
    caller: Reviewer, runtime: Services, decision_id: str, verdict: Verdict
) -> Record:
    """Decide a referral or, as an approver, override any decision. A second review gets 409."""
    approves = verdict.decision == "approve"
    offer = offer_for(runtime.engine, runtime.scorers, decision_id) if approves else Offer()
    return reviews.review(runtime.engine, decision_id, verdict, caller, offer)
