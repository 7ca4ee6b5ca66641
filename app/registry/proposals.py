"""Changes that wait for an approver: an analyst's, or all under change control."""

import uuid
from datetime import datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.auth.people import require_second_person, same_person
from riskplane.app.common.errors import Conflict, Forbidden, Invalid, NotFound
from riskplane.app.db.tables import Row, now, proposals
from riskplane.app.registry.policies import differences, get_policy
from riskplane.app.registry.versions import get_model, lock_model
from riskplane.models.policy import Policy

Status = Literal["waiting", "approved", "rejected", "withdrawn"]
Kind = Literal["policy", "promote", "rollback", "override"]

_MOST_WAITING = 50  # The limit holds for each kind, so that overrides cannot block a rollback.


class _Proposal(BaseModel):
    id: str
    model: str
    status: Status
    based_on: int = Field(description="The policy version that was in force.")
    changes: dict[str, dict[str, Any]] = Field(description="What it alters, `from` what `to` what.")
    warnings: list[str]
    reason: str | None = Field(description="Null only if an earlier release stored it.")
    created_at: datetime
    created_by: str
    closed_at: datetime | None
    closed_by: str | None
    closing_reason: str | None

    @property
    def provenance(self) -> dict[str, Any]:
        """Return what the audit entry of the approved change says of its proposal."""
        return {"proposal_id": self.id, "proposed_by": self.created_by}


class PolicyProposal(_Proposal):
    kind: Literal["policy"]
    policy: Policy
    policy_version: int | None = Field(description="The policy version that it became.")

    def settings_over(self, current: Policy) -> dict[str, Any]:
        """Return only the settings that it alters, and only those fields' wording."""
        settings = self.policy.model_dump(include=set(self.changes))
        if reworded := self.changes.get("reasons"):
            others = current.model_dump()["reasons"].items()
            kept = {field: words for field, words in others if field not in reworded["from"]}
            settings["reasons"] = kept | reworded["to"]
        return settings


class VersionProposal(_Proposal):
    kind: Literal["promote", "rollback"]
    version: int
    previous_version: int | None = Field(description="The live version that it would replace.")


class OverrideProposal(_Proposal):
    kind: Literal["override"]
    decision_id: str
    answered: Literal["approve", "refer", "decline"]
    review: dict[str, Any] = Field(description="The review that approval would record.")


Proposal = Annotated[
    PolicyProposal | VersionProposal | OverrideProposal, Field(discriminator="kind")
]


def propose(
    connection: sa.Connection,
    name: str,
    kind: Kind,
    content: dict[str, Any],
    actor: str,
    reason: str | None,
    warnings: list[str],
    decision_id: str | None = None,
) -> Proposal:
    """Store a change that has been checked. `content` is what its kind needs to carry it out."""
    if not (reason and reason.strip()):
        raise Invalid(
            "`reason`: for a proposal it must be given, and must not be blank.", field="reason"
        )
    based_on = lock_model(connection, name).policy_version
    waiting = sa.select(sa.func.count()).select_from(proposals).filter_by(status="waiting")
    if connection.scalar(waiting.filter_by(model=name, kind=kind)) == _MOST_WAITING:
        raise Conflict(f"{_MOST_WAITING} such proposals are waiting already, which is the limit.")
    proposal_id = uuid.uuid4().hex
    connection.execute(
        proposals.insert().values(
            id=proposal_id,
            model=name,
            kind=kind,
            based_on=based_on,
            content=content,
            decision_id=decision_id,
            warnings=warnings,
            reason=reason,
            created_by=actor,
            status="waiting",
        )
    )
    proposal = get_proposal(connection, name, proposal_id)
    _audit(connection, proposal, actor, f"propose_{kind}", reason, changed=sorted(proposal.changes))
    return proposal


def awaiting_approval(
    connection: sa.Connection, name: str, proposal_id: str, approver: str
) -> Proposal:
    """Return the proposal, if it waits and this person may approve it."""
    proposal = _require_waiting(connection, name, proposal_id)
    why = "made this proposal, so someone else must approve it"
    require_second_person(connection, proposal.created_by, approver, why)
    return proposal


def reject(
    connection: sa.Connection, name: str, proposal_id: str, actor: str, reason: str, approver: bool
) -> Proposal:
    """Reject it or, for its own author, withdraw it."""
    proposal = _require_waiting(connection, name, proposal_id)
    is_own = same_person(connection, proposal.created_by, actor)
    status: Status = "withdrawn" if is_own else "rejected"
    if status == "rejected" and not approver:
        raise Forbidden("Only an approver may reject someone else's proposal.")
    close(connection, proposal, status, actor, reason)
    closed = get_proposal(connection, name, proposal_id)
    _audit(connection, closed, actor, "reject_proposal", reason, status=status)
    return closed


def close(
    connection: sa.Connection,
    proposal: Proposal,
    status: Status,
    actor: str,
    reason: str,
    policy_version: int | None = None,
) -> None:
    """Close a waiting proposal. If several people try at once, all but one are refused."""
    closing = proposals.update().filter_by(id=proposal.id, status="waiting")
    closing = closing.values(
        status=status,
        closed_at=now(),
        closed_by=actor,
        closing_reason=reason,
        policy_version=policy_version,
    )
    if not connection.execute(closing).rowcount:
        _require_waiting(connection, proposal.model, proposal.id)


def get_proposal(connection: sa.Connection, name: str, proposal_id: str) -> Proposal:
    row = connection.execute(proposals.select().filter_by(model=name, id=proposal_id)).first()
    if row is None:
        get_model(connection, name)
        raise NotFound(f"Model {name!r} has no proposal {proposal_id!r}.")
    return _proposal(connection, row)


def list_proposals(
    connection: sa.Connection, name: str, status: Status | None = None
) -> list[Proposal]:
    """Return the newest 200, newest first. That is room for all that can wait."""
    get_model(connection, name)
    query = proposals.select().filter_by(model=name, **({"status": status} if status else {}))
    rows = connection.execute(query.order_by(proposals.c.created_at.desc()).limit(200)).all()
    return [_proposal(connection, row) for row in rows]


def waiting_override(connection: sa.Connection, decision_id: str) -> Proposal | None:
    query = proposals.select().filter_by(decision_id=decision_id, status="waiting")
    row = connection.execute(query).first()
    return _proposal(connection, row) if row else None


def _proposal(connection: sa.Connection, row: Row) -> Proposal:
    stored, content = row._asdict(), row.content
    if row.kind == "policy":
        policy = Policy.model_validate(content)
        changes = differences(get_policy(connection, row.model, row.based_on).policy, policy)
        return PolicyProposal(**stored, policy=policy, changes=changes)
    if row.kind == "override":
        change = {"from": content["answered"], "to": content["review"]["decision"]}
        return OverrideProposal(**stored, **content, changes={"decision": change})
    change = {"from": content["previous_version"], "to": content["version"]}
    return VersionProposal(**stored, **content, changes={"live_version": change})


def _require_waiting(connection: sa.Connection, name: str, proposal_id: str) -> Proposal:
    proposal = get_proposal(connection, name, proposal_id)
    if proposal.status != "waiting":
        raise Conflict(f"This proposal was {proposal.status} already, by {proposal.closed_by!r}.")
    return proposal


def _audit(
    connection: sa.Connection,
    proposal: Proposal,
    actor: str,
    action: str,
    reason: str,
    **details: Any,
) -> None:
    details["proposal_id"] = proposal.id
    if isinstance(proposal, VersionProposal):
        details |= proposal.model_dump(include={"version", "previous_version"})
    # What is said of an override may describe the applicant, so it stays where erasure reaches it.
    audited_reason = None if isinstance(proposal, OverrideProposal) else reason
    audit.record(connection, actor, action, model=proposal.model, reason=audited_reason, **details)
