"""A policy's versions, how any two differ, and the proposals that wait for a second person."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import sqlalchemy as sa
from fastapi import Response
from pydantic import BaseModel

from riskplane.app.auth.people import same_person
from riskplane.app.common.errors import Invalid
from riskplane.app.common.request_values import VersionNumber
from riskplane.app.decisions.reviews import approve_override
from riskplane.app.registry import proposals
from riskplane.app.registry.change_control import (
    approve_policy,
    approve_version,
    changed_since_proposed,
)
from riskplane.app.registry.experiments import list_experiments
from riskplane.app.registry.policies import get_policy, policy_history
from riskplane.app.registry.proposals import PolicyProposal, Proposal, VersionProposal
from riskplane.app.registry.versions import get_version
from riskplane.app.simulation.schemas import Simulation
from riskplane.app.web.api.proposals import Rejection, reject_proposal
from riskplane.app.web.dashboard import policy_edits, simulation_form
from riskplane.app.web.dashboard.addresses import done, ui
from riskplane.app.web.dashboard.formats import algorithm, figure
from riskplane.app.web.dashboard.forms import Asked, Posted
from riskplane.app.web.dashboard.policy_form import LABELS
from riskplane.app.web.dashboard.policy_words import Change, changes_between
from riskplane.app.web.dashboard.rendering import ModelPage, page_router
from riskplane.app.web.dashboard.simulation_form import SimulationChoices
from riskplane.app.web.dependencies import Approver, Proposer, Reader
from riskplane.app.web.simulating import Simulator

router = page_router("/ui/models/{name}")

_CHANGED = LABELS | {"live_version": "Live version", "decision": "Decision"}


class _Restored(BaseModel):
    restored: VersionNumber


@router.get("/changes")
def show_changes(_: Reader, page: ModelPage, form: Asked) -> Response:
    """Compare two policies: by default, the one in force and the one before it."""
    name, number = page.name, form.version_number
    with page.engine.connect() as connection:
        later = get_policy(connection, name, number("later"))
        earlier = get_policy(connection, name, number("earlier") or max(later.version - 1, 1))
        proposed = proposals.list_proposals(connection, name, "waiting")
        proposed += [one for one in proposals.list_proposals(connection, name) if one.closed_at]
    return page.render(
        "changes.html",
        history=page.read(policy_history, name),
        proposals=proposed,
        experiments=page.read(list_experiments, name),
        earlier=earlier.version,
        later=later.version,
        changes=changes_between(earlier.policy, later.policy),
        labels=LABELS,
    )


@router.post("/changes")
def restore(caller: Proposer, page: ModelPage, form: Posted) -> Response:
    with form.attempt(LABELS):
        earlier = page.read(get_policy, page.name, form.read(_Restored).restored).policy
        return policy_edits.save(caller, page, lambda _: earlier, page.address("changes"), "policy")
    return show_changes(caller, page, form)


@router.get("/proposals/{proposal_id}")
def show_proposal(_: Reader, page: ModelPage, proposal_id: str) -> Response:
    return _render_proposal(page, proposal_id)


@router.post("/proposals/{proposal_id}/simulate")
def simulate_proposal(
    _: Reader, simulator: Simulator, page: ModelPage, proposal_id: str, form: Posted
) -> Response:
    show = partial(_render_proposal, page, proposal_id)
    with form.attempt(simulation_form.LABELS):
        proposal = page.read(proposals.get_proposal, page.name, proposal_id)
        if not isinstance(proposal, PolicyProposal):
            raise Invalid("Only a proposed policy can be simulated here.")
        changes = proposal.settings_over(page.read(get_policy, page.name).policy)
        return simulation_form.simulate(simulator, page, changes, show)
    return show()


@router.post("/proposals/{proposal_id}/approve")
def approve(caller: Approver, page: ModelPage, proposal_id: str, form: Posted) -> Response:
    with form.attempt(_CHANGED), page.runtime.registry_change() as connection:
        name, reason = page.name, form.read(Rejection).reason
        proposal = proposals.awaiting_approval(connection, name, proposal_id, caller.name)
        if isinstance(proposal, PolicyProposal):
            seen = policy_edits.expected_by(form)
            changed = approve_policy(connection, proposal, caller.name, reason, seen)
            before = get_policy(connection, name, changed.version - 1).policy
            return policy_edits.in_force(page.address("changes"), "policy", before, changed)
        if isinstance(proposal, VersionProposal):
            rule = page.settings.require_second_approver
            change = approve_version(
                connection, proposal, caller.name, reason, second_approver=rule
            )
            text = " ".join([change.summary, *change.warnings])
            return done(page.address(), text, "warn" if change.warnings else "good")
        final = approve_override(connection, proposal, caller, reason)["final_decision"]
        return done(ui("decisions", proposal.decision_id), f"The final decision is {final}.")
    return _render_proposal(page, proposal_id)


@router.post("/proposals/{proposal_id}/reject")
def reject(caller: Reader, page: ModelPage, proposal_id: str, form: Posted) -> Response:
    with form.attempt():
        closed = reject_proposal(caller, page.runtime, page.name, proposal_id, form.read(Rejection))
        return done(page.address("changes"), f"The proposal is {closed.status}.")
    return _render_proposal(page, proposal_id)


def _changes_of(connection: sa.Connection, proposal: Proposal) -> list[Change]:
    if isinstance(proposal, PolicyProposal):
        basis = get_policy(connection, proposal.model, proposal.based_on).policy
        return changes_between(basis, proposal.policy)
    if isinstance(proposal, VersionProposal):
        before, after = (
            f"{n} · {algorithm(get_version(connection, proposal.model, n).algorithm)}"
            if n
            else None
            for n in (proposal.previous_version, proposal.version)
        )
        return [Change(_CHANGED["live_version"], before, after)]
    review = proposal.review
    return [
        Change(_CHANGED["decision"], proposal.answered.title(), review["decision"].title()),
        *_terms_of(review),
        *(Change("Condition", None, text) for text in review.get("conditions", ())),
        *(Change(f"Reason {one['code']}", None, one["text"]) for one in review["reasons"]),
    ]


def _terms_of(review: dict[str, Any]) -> Iterator[Change]:
    terms, table = review.get("terms", {}), review.get("table_terms", {})
    for name in terms | table:
        own, usual = terms.get(name), table.get(name)
        after = "Left out" if own is None else figure(own)
        if own is not None and review.get("reworked_terms", {}).get(name) == own:
            after += ", worked out again"
        yield Change(name, None if usual in (None, own) else figure(usual), after)


def _render_proposal(
    page: ModelPage, proposal_id: str, simulation: Simulation | None = None
) -> Response:
    proposal = page.read(proposals.get_proposal, page.name, proposal_id)
    return page.render(
        "proposal.html",
        proposal=proposal,
        is_own=page.read(same_person, proposal.created_by, page.request.state.caller.name),
        changes=page.read(_changes_of, proposal),
        overtaken=[_CHANGED[setting] for setting in page.read(changed_since_proposed, proposal)],
        simulation=simulation,
        simulation_choices=page.read(SimulationChoices.load, page.name),
    )
