"""Changes to live decisions that wait for a second person."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel

from riskplane.app.auth.roles import Permission
from riskplane.app.common.request_values import Grounds
from riskplane.app.decisions.reading import Record
from riskplane.app.decisions.reviews import approve_override
from riskplane.app.registry import proposals
from riskplane.app.registry.change_control import approve_policy, approve_version
from riskplane.app.registry.expectations import ExpectedPolicy
from riskplane.app.registry.policies import ChangedPolicy
from riskplane.app.registry.proposals import PolicyProposal, Proposal, Status, VersionProposal
from riskplane.app.web.api.models import ChangedModel, changed_model
from riskplane.app.web.dependencies import Approver, Reader, Services
from riskplane.app.web.routing import make_router

router = make_router("Policies")


class WhichProposals(BaseModel, extra="forbid"):
    status: Status | None = None


class Proposals(BaseModel):
    proposals: list[Proposal]


class Rejection(BaseModel, extra="forbid"):
    reason: Grounds


class Approval(ExpectedPolicy, extra="forbid"):
    reason: Grounds


@router.get("/models/{name}/proposals")
def list_proposals(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichProposals, Query()]
) -> Proposals:
    """List the newest 200 proposals."""
    return Proposals(proposals=runtime.read(proposals.list_proposals, name, which.status))


@router.get("/models/{name}/proposals/{proposal_id}")
def get_proposal(_: Reader, runtime: Services, name: str, proposal_id: str) -> Proposal:
    return runtime.read(proposals.get_proposal, name, proposal_id)


@router.post("/models/{name}/proposals/{proposal_id}/approve")
def approve_proposal(
    caller: Approver, runtime: Services, name: str, proposal_id: str, why: Approval
) -> ChangedPolicy | ChangedModel | Record:
    """Approve someone else's proposal. The answer is its route's, as without change control."""
    with runtime.registry_change() as connection:
        proposal = proposals.awaiting_approval(connection, name, proposal_id, caller.name)
        if isinstance(proposal, PolicyProposal):
            return approve_policy(connection, proposal, caller.name, why.reason, why)
        if isinstance(proposal, VersionProposal):
            rule = runtime.settings.require_second_approver
            change = approve_version(
                connection, proposal, caller.name, why.reason, second_approver=rule
            )
            return changed_model(change, connection, name)
        return approve_override(connection, proposal, caller, why.reason)


@router.post("/models/{name}/proposals/{proposal_id}/reject")
def reject_proposal(
    caller: Reader, runtime: Services, name: str, proposal_id: str, why: Rejection
) -> Proposal:
    """Reject a proposal as an approver, or withdraw it as its author."""
    with runtime.engine.begin() as connection:
        may_reject = caller.may(Permission.APPROVE)
        return proposals.reject(connection, name, proposal_id, caller.name, why.reason, may_reject)
