"""Change control: a change of policy waits as a proposal, until someone else approves it."""

import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.common.errors import Conflict, Forbidden, NotFound
from riskplane.app.db.tables import Row, now, proposals
from riskplane.app.registry.expectations import ExpectedPolicy, prepare_and_lock
from riskplane.app.registry.policies import (
    ChangedPolicy,
    change_policy,
    differences,
    draft_policy,
    get_policy,
    put_in_force,
    unchanged,
)
from riskplane.app.registry.strategies import Draft
from riskplane.app.registry.versions import get_model, lock_model
from riskplane.models.policy import Policy
from riskplane.models.wording import listed

Status = Literal["waiting", "approved", "rejected", "withdrawn"]

_MOST_WAITING = 50


class Proposal(BaseModel):
    id: str
    model: str
    status: Status
    based_on: int = Field(description="The policy version that was in force.")
    policy: Policy
    changes: dict[str, dict[str, Any]] = Field(description="Each setting, `from` what `to` what.")
    warnings: list[str]
    reason: str | None
    created_at: datetime
    created_by: str
    closed_at: datetime | None
    closed_by: str | None
    closing_reason: str | None
    policy_version: int | None = Field(description="The one that it became.")

    def settings_over(self, current: Policy) -> dict[str, Any]:
        """Only those that it alters. Of the wording, it alters only some fields."""
        settings = self.policy.model_dump(include=set(self.changes))
        if reworded := self.changes.get("reasons"):
            others = current.model_dump()["reasons"].items()
            kept = {field: words for field, words in others if field not in reworded["from"]}
            settings["reasons"] = kept | reworded["to"]
        return settings


def change_or_propose(
    connection: sa.Connection,
    name: str,
    changes: Mapping[str, Any],
    actor: str,
    reason: str | None,
    *,
    change_control: bool,
    expected: ExpectedPolicy | None = None,
) -> ChangedPolicy | Proposal:
    """Every route and form changes a policy through this."""
    if not change_control:
        return change_policy(connection, name, changes, actor, reason, expected=expected)
    _, (policy, warnings) = prepare_and_lock(
        connection, name, expected, lambda _: draft_policy(connection, name, changes)
    )
    current = get_policy(connection, name)
    if not (altered := differences(current.policy, policy)):
        return unchanged(current)
    waiting = sa.select(sa.func.count()).select_from(proposals)
    if connection.scalar(waiting.filter_by(model=name, status="waiting")) == _MOST_WAITING:
        raise Conflict(f"{_MOST_WAITING} proposals are waiting already, which is the limit.")
    proposal_id = uuid.uuid4().hex
    connection.execute(
        proposals.insert().values(
            id=proposal_id,
            model=name,
            based_on=current.version,
            policy=policy.model_dump(mode="json"),
            warnings=warnings,
            reason=reason,
            created_by=actor,
            status="waiting",
        )
    )
    details = {"proposal_id": proposal_id, "changed": sorted(altered)}
    audit.record(connection, actor, "propose_policy", model=name, reason=reason, **details)
    return get_proposal(connection, name, proposal_id)


def approve(
    connection: sa.Connection,
    name: str,
    proposal_id: str,
    actor: str,
    reason: str,
    expected: ExpectedPolicy | None = None,
) -> ChangedPolicy:
    """Other settings may have changed meanwhile, but none that the proposal alters."""
    _, draft = prepare_and_lock(
        connection, name, expected, lambda _: _as_approved(connection, name, proposal_id, actor)
    )
    proposal = _waiting(connection, name, proposal_id)  # It may have been rejected meanwhile.
    proposed_by = {"proposal_id": proposal.id, "proposed_by": proposal.created_by}
    changed = put_in_force(connection, name, draft, actor, reason, **proposed_by)
    _close(connection, proposal, "approved", actor, reason, changed.version)
    return changed


def _as_approved(connection: sa.Connection, name: str, proposal_id: str, actor: str) -> Draft:
    proposal = _waiting(connection, name, proposal_id)
    if proposal.created_by == actor:
        raise Forbidden(f"{actor!r} made this proposal, so someone else must approve it.")
    if overtaken := overtaken_settings(connection, proposal):
        raise Conflict(
            f"Nothing was changed: {listed(overtaken)} changed after this was proposed. "
            "Reject it, and propose it again from the policy in force."
        )
    settings = proposal.settings_over(get_policy(connection, name).policy)
    return draft_policy(connection, name, settings)


def reject(
    connection: sa.Connection, name: str, proposal_id: str, actor: str, reason: str, approver: bool
) -> Proposal:
    """By its own author, it is withdrawn."""
    lock_model(connection, name)
    proposal = _waiting(connection, name, proposal_id)
    status: Status = "withdrawn" if proposal.created_by == actor else "rejected"
    if status == "rejected" and not approver:
        raise Forbidden("Only an approver may reject someone else's proposal.")
    _close(connection, proposal, status, actor, reason)
    details = {"proposal_id": proposal.id, "status": status}
    audit.record(connection, actor, "reject_proposal", model=name, reason=reason, **details)
    return get_proposal(connection, name, proposal_id)


def overtaken_settings(connection: sa.Connection, proposal: Proposal) -> list[str]:
    basis, current = (get_policy(connection, proposal.model, n) for n in (proposal.based_on, None))
    since, proposed = differences(basis.policy, current.policy), proposal.changes
    both = [name for name in since if name in proposed]
    if "reasons" in both and _fields(since["reasons"]).isdisjoint(_fields(proposed["reasons"])):
        both.remove("reasons")
    return both


def _fields(rewording: dict[str, Any]) -> set[str]:
    return {*rewording["from"], *rewording["to"]}


def get_proposal(connection: sa.Connection, name: str, proposal_id: str) -> Proposal:
    row = connection.execute(proposals.select().filter_by(model=name, id=proposal_id)).first()
    if row is None:
        get_model(connection, name)
        raise NotFound(f"Model {name!r} has no proposal {proposal_id!r}.")
    return _proposal(connection, row)


def list_proposals(
    connection: sa.Connection, name: str, status: Status | None = None
) -> list[Proposal]:
    """The newest hundred, newest first."""
    get_model(connection, name)
    query = proposals.select().filter_by(model=name, **({"status": status} if status else {}))
    rows = connection.execute(query.order_by(proposals.c.created_at.desc()).limit(100)).all()
    return [_proposal(connection, row) for row in rows]


def _proposal(connection: sa.Connection, row: Row) -> Proposal:
    policy = Policy.model_validate(row.policy)
    changes = differences(get_policy(connection, row.model, row.based_on).policy, policy)
    return Proposal(**row._asdict() | {"policy": policy, "changes": changes})


def _waiting(connection: sa.Connection, name: str, proposal_id: str) -> Proposal:
    proposal = get_proposal(connection, name, proposal_id)
    if proposal.status != "waiting":
        raise Conflict(f"This proposal was {proposal.status} already, by {proposal.closed_by!r}.")
    return proposal


def _close(
    connection: sa.Connection,
    proposal: Proposal,
    status: Status,
    actor: str,
    reason: str,
    policy_version: int | None = None,
) -> None:
    connection.execute(
        proposals.update()
        .filter_by(id=proposal.id)
        .values(
            status=status,
            closed_at=now(),
            closed_by=actor,
            closing_reason=reason,
            policy_version=policy_version,
        )
    )
