"""The decision log, erasure and the audit trail."""

from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.auth.roles import Caller
from riskplane.app.common.request_values import Label, Note, Reference
from riskplane.app.decisions import reading, reviews
from riskplane.app.decisions.approved_terms import Offer
from riskplane.app.decisions.reading import DecisionFilter, DecisionPage, Record
from riskplane.app.decisions.reviews import ReviewQueue, Verdict, WhichCases
from riskplane.app.erasure import erasing
from riskplane.app.registry.proposals import Proposal
from riskplane.app.scoring.replay import Replay, offer_for, replay
from riskplane.app.web.dependencies import Anyone, CaseReader, Eraser, Reader, Reviewer, Services
from riskplane.app.web.routing import OR_PROPOSED, make_router, proposed
from riskplane.app.web.runtime import Runtime

router = make_router("Decisions")


class Paging(BaseModel, extra="forbid"):
    before: int | None = Field(None, ge=0, lt=2**63)
    limit: int = Field(50, ge=1, le=1_000)


class DecisionListing(DecisionFilter, Paging):
    pass


class DecisionExport(DecisionFilter, extra="forbid"):
    format: Literal["csv", "jsonl"] = "csv"


class Erasure(BaseModel, extra="forbid"):
    reference: Reference | None = Field(None, description="Every decision with it, in any model.")
    decision_id: Label | None = None
    loan: Reference | None = Field(None, description="As a booking or a back book named it.")
    reason: Note | None = None


class AuditListing(Paging):
    model: Label | None = None


class AuditPage(BaseModel):
    events: list[audit.AuditEvent]


@router.get("/decisions")
def list_decisions(
    _: Reader, runtime: Services, query: Annotated[DecisionListing, Query()]
) -> DecisionPage:
    """List logged decisions, newest first."""
    return runtime.read(reading.list_decisions, query, query.before, query.limit)


@router.get(
    "/decisions/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}, "application/x-ndjson": {}}}},
)
def export_decisions(
    _: Reader, runtime: Services, query: Annotated[DecisionExport, Query()]
) -> StreamingResponse:
    pages = reading.pages_of_decisions(runtime.engine, query)
    as_csv = query.format == "csv"
    return StreamingResponse(
        reading.as_csv(pages) if as_csv else reading.as_json_lines(pages),
        media_type="text/csv" if as_csv else "application/x-ndjson",
        headers={"Content-Disposition": f'attachment; filename="decisions.{query.format}"'},
    )


@router.post("/decisions/erase")
def erase_applicant(caller: Eraser, runtime: Services, wanted: Erasure) -> erasing.Erased:
    """Erase an applicant's decisions, and their rows in any data set that was made of the log."""
    return erasing.erase_applicant(runtime.engine, caller.name, **dict(wanted))


@router.get("/decisions/{decision_id}")
def get_decision(caller: Anyone, runtime: Services, decision_id: str) -> Record:
    """Get a decision with its applicant. A scorer's key finds only its own decisions."""
    return runtime.read(reading.get_decision, decision_id, caller.confined_to)


@router.post("/decisions/{decision_id}/replay")
def replay_decision(caller: Anyone, runtime: Services, decision_id: str) -> Replay:
    """Score it again with the version and policy that decided it. Nothing is logged."""
    return runtime.read(replay, runtime.scorers, decision_id, caller.confined_to)


@router.get("/audit")
def list_audit_events(
    _: Reader, runtime: Services, query: Annotated[AuditListing, Query()]
) -> AuditPage:
    """List who did what, newest first. For the next page, pass the last `seq` as `before`.

    | `action` | Its `details` include |
    |---|---|
    | `promote`, `rollback` | `version`, `previous_version`, `warnings` |
    | `set_challenger` | `version`, which is null if it was stopped, and `previous_version` |
    | `change_policy` | `policy_version`, the settings that `changed`, and their `values` |
    | `propose_policy`, `propose_promote`, `propose_rollback`, `propose_override` | `proposal_id` |
    | `reject_proposal` | `proposal_id`, `status` |
    | `review` | `decision_id`, what was `answered`, and the final `decision` |
    | `record_outcomes` | The `outcomes` stored, of how many `matched`, and their `versions` |
    | `erase_applicant` | `decision_ids` |
    | `erase_rows` | `dataset_id`, `rows`, `previous_data_hash`, `data_hash` |

    An approved proposal adds `proposal_id` and `proposed_by` to the entry of its change.
    """
    return AuditPage(events=runtime.read(audit.events, **dict(query)))


@router.get("/reviews")
def list_referrals(
    _: CaseReader, runtime: Services, which: Annotated[WhichCases, Query()]
) -> ReviewQueue:
    """List the referrals that wait for a review, oldest first."""
    return runtime.read(reviews.review_queue, which)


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
