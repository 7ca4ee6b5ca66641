"""A policy's versions, how any two differ, and the proposals that wait for a second person."""

from functools import partial

import sqlalchemy as sa
from fastapi import Request, Response
from pydantic import BaseModel

from riskplane.app.auth.roles import Permission
from riskplane.app.common.errors import Invalid
from riskplane.app.common.request_values import Grounds, VersionNumber
from riskplane.app.decisions.reviews import approve_override
from riskplane.app.registry import proposals
from riskplane.app.registry.change_control import (
    approve_policy,
    approve_version,
    changed_since_proposed,
)
from riskplane.app.registry.policies import get_policy, policy_history
from riskplane.app.registry.proposals import PolicyProposal, Proposal, VersionProposal
from riskplane.app.registry.versions import get_model, get_version
from riskplane.app.simulation.schemas import Simulation
from riskplane.app.web.dashboard import policy_edits, simulation_form
from riskplane.app.web.dashboard.addresses import done, ui
from riskplane.app.web.dashboard.formats import algorithm, cell
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.policy_form import LABELS
from riskplane.app.web.dashboard.policy_words import Change, changes_between
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.simulation_form import SimulationChoices
from riskplane.app.web.dependencies import Approver, Reader, Services
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.simulating import Simulator

router = page_router("/ui/models/{name}")

_CHANGED = LABELS | {"live_version": "Live version", "decision": "Decision"}


class _Compared(BaseModel):
    earlier: VersionNumber | None = None
    later: VersionNumber | None = None


class _Restored(BaseModel):
    restored: VersionNumber


class _Why(BaseModel):
    reason: Grounds


@router.get("/changes")
def show_changes(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    return _changes_page(request, runtime, name, form)


@router.post("/changes")
def restore(
    caller: Approver, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt(LABELS):
        with runtime.engine.connect() as connection:
            earlier = get_policy(connection, name, form.read(_Restored).restored).policy
        place = ui("models", name, "changes")
        return policy_edits.save(runtime, name, form, caller.name, lambda _: earlier, place=place)
    return _changes_page(request, runtime, name, form)


@router.get("/proposals/{proposal_id}")
def show_proposal(
    _: Reader, runtime: Services, request: Request, name: str, proposal_id: str
) -> Response:
    return _proposal_page(request, runtime, name, proposal_id, Form())


@router.post("/proposals/{proposal_id}/simulate")
def simulate_proposal(
    _: Reader,
    runtime: Services,
    simulator: Simulator,
    request: Request,
    name: str,
    proposal_id: str,
    form: Posted,
) -> Response:
    show = partial(_proposal_page, request, runtime, name, proposal_id, form)
    with form.attempt(simulation_form.LABELS):
        with runtime.engine.connect() as connection:
            proposal = proposals.get_proposal(connection, name, proposal_id)
            if not isinstance(proposal, PolicyProposal):
                raise Invalid("Only a proposed policy can be simulated here.")
            changes = proposal.settings_over(get_policy(connection, name).policy)
        return simulation_form.simulate(simulator, name, changes, form, show)
    return show()


@router.post("/proposals/{proposal_id}/approve")
def approve(
    caller: Approver, runtime: Services, request: Request, name: str, proposal_id: str, form: Posted
) -> Response:
    with form.attempt(_CHANGED), runtime.registry_change() as connection:
        reason = form.read(_Why).reason
        proposal = proposals.awaiting_approval(connection, name, proposal_id, caller.name)
        if isinstance(proposal, PolicyProposal):
            seen = policy_edits.expected_by(form)
            changed = approve_policy(connection, proposal, caller.name, reason, seen)
            before = get_policy(connection, name, changed.version - 1).policy
            return policy_edits.in_force(ui("models", name, "changes"), "policy", before, changed)
        if isinstance(proposal, VersionProposal):
            rule = runtime.settings.require_second_approver
            change = approve_version(
                connection, proposal, caller.name, reason, second_approver=rule
            )
            text = " ".join([change.summary, *change.warnings])
            return done(ui("models", name), text, "warn" if change.warnings else "good")
        final = approve_override(connection, proposal, caller, reason)["final_decision"]
        return done(ui("decisions", proposal.decision_id), f"The final decision is {final}.")
    return _proposal_page(request, runtime, name, proposal_id, form)


@router.post("/proposals/{proposal_id}/reject")
def reject(
    caller: Reader, runtime: Services, request: Request, name: str, proposal_id: str, form: Posted
) -> Response:
    with form.attempt():
        reason, may = form.read(_Why).reason, caller.may(Permission.APPROVE)
        with runtime.engine.begin() as connection:
            closed = proposals.reject(connection, name, proposal_id, caller.name, reason, may)
        return done(ui("models", name, "changes"), f"The proposal is {closed.status}.")
    return _proposal_page(request, runtime, name, proposal_id, form)


def _changes_page(request: Request, runtime: Runtime, name: str, form: Form) -> Response:
    """Compare two policies: by default, the one in force and the one before it."""
    wanted = form.read(_Compared)
    with runtime.engine.connect() as connection:
        model = get_model(connection, name)
        later = get_policy(connection, name, wanted.later)
        earlier = get_policy(connection, name, wanted.earlier or max(later.version - 1, 1))
        history = policy_history(connection, name)
        proposed = proposals.list_proposals(connection, name, "waiting")
        proposed += [one for one in proposals.list_proposals(connection, name) if one.closed_at]
    return page(
        request,
        "changes.html",
        form,
        model=model,
        history=history,
        proposals=proposed,
        earlier=earlier.version,
        later=later.version,
        changes=changes_between(earlier.policy, later.policy),
        labels=LABELS,
    )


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
        *(Change(name, None, cell(value)) for name, value in review.get("terms", {}).items()),
        *(Change(f"Reason {one['code']}", None, one["text"]) for one in review["reasons"]),
    ]


def _proposal_page(
    request: Request,
    runtime: Runtime,
    name: str,
    proposal_id: str,
    form: Form,
    simulation: Simulation | None = None,
) -> Response:
    with runtime.engine.connect() as connection:
        proposal = proposals.get_proposal(connection, name, proposal_id)
        changes = _changes_of(connection, proposal)
        changed_since = [
            _CHANGED[setting] for setting in changed_since_proposed(connection, proposal)
        ]
        choices = SimulationChoices.load(connection, name)
    return page(
        request,
        "proposal.html",
        form,
        model=choices.choice.model,
        proposal=proposal,
        changes=changes,
        overtaken=changed_since,
        simulation=simulation,
        simulation_choices=choices,
    )
