"""Changing a policy or proposing to, and carrying out the approved changes of a model."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from riskplane.app.common.errors import Conflict
from riskplane.app.registry import promotion
from riskplane.app.registry.expectations import ExpectedPolicy, ExpectedVersions, prepare_and_lock
from riskplane.app.registry.policies import (
    ChangedPolicy,
    differences,
    draft_policy,
    get_policy,
    put_in_force,
)
from riskplane.app.registry.proposals import (
    PolicyProposal,
    Proposal,
    VersionProposal,
    close,
    propose,
)
from riskplane.app.registry.strategies import Draft
from riskplane.app.registry.versions import get_model
from riskplane.models.wording import listed


def change_or_propose(
    connection: sa.Connection,
    name: str,
    changes: Mapping[str, Any],
    actor: str,
    reason: str | None = None,
    *,
    change_control: bool = False,
    expected: ExpectedPolicy | None = None,
) -> ChangedPolicy | Proposal:
    """Apply the changes to the policy in force or, under change control, propose that."""
    _, draft = prepare_and_lock(
        connection, name, expected, lambda _: draft_policy(connection, name, changes)
    )
    if change_control and differences(get_policy(connection, name).policy, draft.policy):
        content = draft.policy.model_dump(mode="json")
        return propose(connection, name, "policy", content, actor, reason, draft.warnings)
    return put_in_force(connection, name, draft, actor, reason)


def approve_policy(
    connection: sa.Connection,
    proposal: PolicyProposal,
    actor: str,
    reason: str,
    expected: ExpectedPolicy | None = None,
) -> ChangedPolicy:
    """Put a proposed policy in force. Only settings that it leaves alone may have changed since."""
    name = proposal.model

    def as_approved(_: object) -> Draft:
        _refuse_if_stale(connection, proposal)
        settings = proposal.settings_over(get_policy(connection, name).policy)
        return draft_policy(connection, name, settings)

    _, draft = prepare_and_lock(connection, name, expected, as_approved)
    changed = put_in_force(connection, name, draft, actor, reason, **proposal.provenance)
    close(connection, proposal, "approved", actor, reason, changed.version)
    return changed


def approve_version(
    connection: sa.Connection,
    proposal: VersionProposal,
    actor: str,
    reason: str,
    *,
    second_approver: bool,
) -> promotion.Change:
    """Carry out a promotion or rollback, if the version that its author saw is still live."""
    _refuse_if_stale(connection, proposal)
    change = promotion.make_live(
        connection,
        proposal.model,
        proposal.version if proposal.kind == "promote" else None,
        actor,
        reason,
        second_approver=second_approver,
        expected=ExpectedVersions(expected_live_version=proposal.previous_version),
        **proposal.provenance,
    )
    if get_model(connection, proposal.model).live_version != proposal.version:
        raise Conflict(
            "Nothing was changed: a rollback would now go to another version.", code="stale"
        )
    close(connection, proposal, "approved", actor, reason)
    return change


def changed_since_proposed(connection: sa.Connection, proposal: Proposal) -> list[str]:
    """Return those of its `changes` that someone else has changed since it was proposed."""
    name, proposed = proposal.model, proposal.changes
    if isinstance(proposal, VersionProposal):
        is_as_seen = get_model(connection, name).live_version == proposal.previous_version
        return [] if is_as_seen else list(proposed)
    basis, current = (get_policy(connection, name, n) for n in (proposal.based_on, None))
    since = differences(basis.policy, current.policy)
    both = [setting for setting in since if setting in proposed]
    if "reasons" in both and _reworded_fields(since["reasons"]).isdisjoint(
        _reworded_fields(proposed["reasons"])
    ):
        both.remove("reasons")
    return both


def _refuse_if_stale(connection: sa.Connection, proposal: Proposal) -> None:
    if changed := changed_since_proposed(connection, proposal):
        raise Conflict(
            f"Nothing was changed: {listed(changed)} changed after this was proposed. "
            "Reject it, and propose it again if it is still wanted.",
            code="stale",
        )


def _reworded_fields(rewording: dict[str, Any]) -> set[str]:
    return {*rewording["from"], *rewording["to"]}
