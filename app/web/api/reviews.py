"""Referrals, and people's decisions on them."""

from typing import Annotated

from fastapi import Query, Response

from riskplane.app.auth.roles import Caller
from riskplane.app.decisions import reviews
from riskplane.app.decisions.offer import Offer
from riskplane.app.decisions.reading import Record
from riskplane.app.decisions.reviews import ReviewQueue, Verdict, WhichCases
from riskplane.app.registry.proposals import Proposal
from riskplane.app.scoring.offers import offer_for
from riskplane.app.web.api.proposed import OR_PROPOSED, proposed
from riskplane.app.web.dependencies import CaseReader, Reviewer, Services
from riskplane.app.web.routing import make_router
from riskplane.app.web.runtime import Runtime

router = make_router("Decisions")


@router.get("/reviews")
def list_referrals(
    _: CaseReader, runtime: Services, which: Annotated[WhichCases, Query()]
) -> ReviewQueue:
    """Referred and not yet reviewed, oldest first."""
    with runtime.engine.connect() as connection:
        return reviews.review_queue(connection, which)


@router.post("/decisions/{decision_id}/review", response_model=Record, responses=OR_PROPOSED)
def review_decision(
    caller: Reviewer, runtime: Services, decision_id: str, verdict: Verdict
) -> Record | Response:
    """Decide a referral or, as an approver, override any decision. A second review gets 409."""
    result = review_case(runtime, caller, decision_id, verdict)
    return result if isinstance(result, dict) else proposed(result)


def review_case(
    runtime: Runtime, caller: Caller, decision_id: str, verdict: Verdict
) -> Record | Proposal:
    approves = verdict.decision == "approve"
    offer = offer_for(runtime.engine, runtime.scorers, decision_id) if approves else Offer()
    control = runtime.settings.change_control
    return reviews.review(
        runtime.engine, decision_id, verdict, caller, offer, change_control=control
    )
