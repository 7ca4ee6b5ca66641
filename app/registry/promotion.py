"""Changing which version is live, and which one shadows it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.common.errors import Conflict, Forbidden
from riskplane.app.db.tables import models
from riskplane.app.registry.expectations import ExpectedVersions, prepare_and_lock
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.proposals import Proposal, propose
from riskplane.app.registry.strategies import strategy_mismatch, strategy_warnings
from riskplane.app.registry.versions import ModelState, Version, get_version, load_model
from riskplane.app.registry.wording import wording_warnings
from riskplane.models.policy import Policy
from riskplane.models.wording import listed

Move = Literal["promote", "rollback"]


def breaking_changes(live: Version, new: Version, inputs: Collection[str] = ()) -> list[str]:
    """Return how `new` may break the callers of `live`. Both accept the policy's `inputs`."""
    return [*_changes_to_answers(live, new), *_changes_to_requests(live, new, inputs)]


def _changes_to_answers(live: Version, new: Version) -> list[str]:
    before, after = live.output, new.output
    if before == after:
        return []
    if before.kind != after.kind:
        return [
            f"Version {new.version} is {after.description}, and version {live.version} is "
            f"{before.description}. Answers will have {after.answer_description}."
        ]
    return [
        f"Version {new.version} gives the grades {listed(after.classes)}, "
        f"where version {live.version} gives {listed(before.classes)}."
    ]


def _changes_to_requests(live: Version, new: Version, inputs: Collection[str]) -> list[str]:
    before, after = live.input_schema.asked, new.input_schema.asked
    kinds = {field.name: field.kind for field in before.fields}
    accepted = {*after.names, *after.unscored, *inputs}
    needed = [name for name in after.names if name not in kinds]
    unknown = [name for name in (*before.names, *before.unscored) if name not in accepted]
    retyped = [
        field.name for field in after.fields if kinds.get(field.name, field.kind) != field.kind
    ]
    warnings = []
    if needed:
        warnings.append(
            f"Version {new.version} needs {listed(needed)}, which version {live.version} does not. "
            "A request that leaves out any such field will be refused."
        )
    if unknown:
        warnings.append(
            f"Version {new.version} does not know {listed(unknown)}, which version {live.version} "
            "accepts. A request that holds any such field will be refused."
        )
    if retyped:
        warnings.append(
            f"Of versions {live.version} and {new.version}, one reads {listed(retyped)} as a "
            "number and the other as a category. Today's values may be refused, or never approved."
        )
    return warnings


class Promotion(BaseModel):
    action: Move
    version: int
    previous_version: int | None
    actor: str
    proposed_by: str | None = Field(None, description="Under change control, `actor` approved it.")
    reason: str | None
    at: datetime
    job_id: str | None = Field(None, exclude=True)
    """The job that made it as it ended, if the audit trail names one."""


@dataclass(frozen=True)
class Change:
    """The result of asking to change the live version or the challenger."""

    summary: str
    risks: list[str] = field(default_factory=list)
    """Why the version may not be fit to lend on, and how it may break the model's callers."""
    reminders: list[str] = field(default_factory=list)
    """What is still to do. It can be done afterwards, and nothing is lost meanwhile."""
    made: bool = True
    proposal: Proposal | None = None
    """Under change control, this is all that was made."""

    @property
    def warnings(self) -> list[str]:
        return self.risks + self.reminders


class _Candidate(NamedTuple):
    version: int
    risks: list[str]
    reminders: list[str]


def history(connection: sa.Connection, name: str) -> list[Promotion]:
    """Return the promotions and rollbacks, oldest first, as the audit trail has them."""
    events = audit.events(connection, model=name, actions=("promote", "rollback"))
    return [Promotion(**event.model_dump(), **event.details) for event in reversed(events)]


def rollback_target(moves: list[Promotion]) -> int | None:
    """Return the version that was live before the latest promotion that still stands."""
    standing: list[int] = []
    for move in moves:
        standing = [*standing, move.version] if move.action == "promote" else standing[:-1]
    return standing[-2] if len(standing) > 1 else None


def promote(
    connection: sa.Connection,
    name: str,
    number: int,
    actor: str,
    reason: str | None = None,
    *,
    second_approver: bool = False,
    change_control: bool = False,
    expected: ExpectedVersions | None = None,
    **audit_details: Any,
) -> Change:
    """Put a version live or, under change control, propose it."""
    trainer = get_version(connection, name, number).created_by
    if second_approver and trainer == actor:
        raise Forbidden(
            f"{actor!r} trained version {number}, so someone else must promote it "
            "(RISKPLANE_REQUIRE_SECOND_APPROVER is on)."
        )
    model, candidate = prepare_and_lock(
        connection, name, expected, lambda seen: _assess(connection, seen, number)
    )
    if model.live_version == number:
        return _no_change(f"version {number} of '{name}' is live already")
    if change_control:
        return _propose(connection, model, candidate, "promote", actor, reason)
    return _make_live(connection, model, candidate, "promote", actor, reason, audit_details)


def rollback(
    connection: sa.Connection,
    name: str,
    actor: str,
    reason: str | None = None,
    *,
    change_control: bool = False,
    expected: ExpectedVersions | None = None,
    **audit_details: Any,
) -> Change:
    """Undo the latest promotion that still stands. Done again, it goes further back."""

    def prepare(seen: ModelState) -> _Candidate:
        number = rollback_target(history(connection, name))
        if number is None:
            raise Conflict(f"Model {name!r} has no earlier live version to roll back to.")
        return _assess(connection, seen, number)

    model, candidate = prepare_and_lock(connection, name, expected, prepare)
    if change_control:
        return _propose(connection, model, candidate, "rollback", actor, reason)
    return _make_live(connection, model, candidate, "rollback", actor, reason, audit_details)


def set_challenger(
    connection: sa.Connection,
    name: str,
    number: int | None,
    actor: str,
    reason: str | None = None,
    *,
    expected: ExpectedVersions | None = None,
) -> Change:
    """Have a version score live traffic in shadow, or with None have no challenger."""

    def prepare(seen: ModelState) -> None:
        if number is None:
            return
        load_model(connection, name, number)  # It refuses a damaged artifact.
        if number not in (seen.live_version, seen.challenger_version):
            _require_fit(connection, name, number)

    model, _ = prepare_and_lock(connection, name, expected, prepare)
    previous = model.challenger_version
    if number is not None and number == model.live_version:
        raise Conflict(f"Version {number} is live, so it cannot be its own challenger.")
    if number == previous:
        return _no_change(
            f"version {number} is the challenger already" if number else "there is no challenger"
        )
    connection.execute(models.update().filter_by(name=name).values(challenger_version=number))
    audit.record(
        connection,
        actor,
        "set_challenger",
        model=name,
        reason=reason,
        version=number,
        previous_version=previous,
    )
    if number is None:
        return Change(f"Version {previous} is no longer the challenger.")
    replaced = f", in place of version {previous}" if previous else ""
    return Change(f"Version {number} now scores live traffic in shadow{replaced}.")


def _require_fit(connection: sa.Connection, name: str, number: int) -> tuple[Version, Policy]:
    """Return the version and the policy in force, or refuse if it cannot decide under that."""
    version, policy = get_version(connection, name, number), get_policy(connection, name).policy
    if cause := strategy_mismatch(version, policy):
        raise Conflict(f"Nothing was changed: {cause}")
    return version, policy


def _assess(connection: sa.Connection, model: ModelState, number: int) -> _Candidate:
    """Check a version that is to go live. This is slow, so it comes before the model is locked."""
    load_model(connection, model.name, number)  # A damaged artifact must never go live.
    version, policy = _require_fit(connection, model.name, number)
    risks = _quality_warnings(version)
    if model.live_version is not None:
        live = get_version(connection, model.name, model.live_version)
        risks += breaking_changes(live, version, policy.inputs)
    risks += strategy_warnings(version, policy)
    return _Candidate(number, risks, wording_warnings(version, policy.reasons))


def _no_change(cause: str) -> Change:
    return Change(f"Nothing was changed: {cause}.", made=False)


def _quality_warnings(version: Version) -> list[str]:
    warnings = []
    if leaks := version.report.leaking_fields:
        warnings.append(
            f"Version {version.version} was trained with {listed(leaks)}, which may give the "
            "outcome away. If so, it will do much worse on new applicants than its figures say."
        )
    if imported := version.report.imported:
        warnings += [f"Version {version.version} {doubt}" for doubt in imported.promotion_warnings]
    if version.report.no_signal:
        warnings.append(f"Version {version.version} may be no better than chance.")
    return warnings


def _propose(
    connection: sa.Connection,
    model: ModelState,
    candidate: _Candidate,
    action: Move,
    actor: str,
    reason: str | None,
) -> Change:
    number, risks, reminders = candidate
    content = {"version": number, "previous_version": model.live_version}
    proposal = propose(connection, model.name, action, content, actor, reason, risks + reminders)
    summary = f"Version {number} goes live once someone else approves proposal {proposal.id}."
    return Change(summary, risks, reminders, made=False, proposal=proposal)


def _make_live(
    connection: sa.Connection,
    model: ModelState,
    candidate: _Candidate,
    action: Move,
    actor: str,
    reason: str | None,
    audit_details: dict[str, Any],
) -> Change:
    name, previous = model.name, model.live_version
    number, risks, reminders = candidate
    summary = f"Version {number} of '{name}' is live."
    if previous is not None:
        summary += f" It replaces version {previous}."
    challenger = None if model.challenger_version == number else model.challenger_version
    update = models.update().filter_by(name=name)
    connection.execute(update.values(live_version=number, challenger_version=challenger))
    audit.record(
        connection,
        actor,
        action,
        model=name,
        reason=reason,
        version=number,
        previous_version=previous,
        warnings=risks + reminders,
        **audit_details,
    )
    return Change(summary, risks, reminders)
