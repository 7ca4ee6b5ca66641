"""What the forms that edit a policy share: each saves what it shows, or nothing."""

from collections.abc import Callable

import sqlalchemy as sa
from fastapi import Response
from pydantic import BaseModel

from riskplane.app.common.errors import Invalid
from riskplane.app.common.text import VersionNumber
from riskplane.app.registry.expectations import ExpectedPolicy, as_expected
from riskplane.app.registry.policies import ChangedPolicy, PolicyVersion, differences, get_policy
from riskplane.app.registry.proposals import Proposal, change_or_propose
from riskplane.app.registry.versions import get_model
from riskplane.app.web.dashboard.addresses import ui
from riskplane.app.web.dashboard.forms import Form, Texts
from riskplane.app.web.dashboard.messages import done
from riskplane.app.web.dashboard.policy_words import changes_in_words
from riskplane.app.web.runtime import Runtime
from riskplane.models.policy import Policy

_MOST_CHANGES_NAMED = 8


class _Basis(BaseModel):
    """The policy that a form was filled in from."""

    policy_version: VersionNumber | None = None


def save(
    runtime: Runtime,
    name: str,
    form: Form,
    actor: str,
    read: Callable[[Policy], Policy],
    *,
    place: str,
    subject: str = "policy",
) -> Response:
    """Store what `read` makes of the policy in force, and go to `place`. Or else propose it."""
    with runtime.registry_change() as connection:
        seen = as_expected(connection, get_model(connection, name), expected_by(form))
        current = get_policy(connection, name, seen.policy_version).policy
        wanted = read(current)
        altered = differences(current, wanted)
        changes, control = wanted.model_dump(include=set(altered)), runtime.settings.change_control
        result = change_or_propose(
            connection,
            name,
            changes,
            actor,
            form.reason(),
            change_control=control,
            expected=ExpectedPolicy(expected_policy_version=seen.policy_version),
        )
    if isinstance(result, Proposal):
        waits = "It is proposed. Nothing changes until someone else approves it."
        return done(ui("models", name, "proposals", result.id), waits)
    if result.version == seen.policy_version:
        raise Invalid("The form holds no change to save.")
    return in_force(place, subject, current, result)


def in_force(place: str, subject: str, before: Policy, changed: ChangedPolicy) -> Response:
    changes = changes_in_words(before, changed.policy)
    if len(changes) > _MOST_CHANGES_NAMED:
        changes[2:] = [f"and {len(changes) - 2:,} more changes, which the Changes tab lists"]
    text = [f"The new {subject} is in force.", *changed.warnings, "; ".join(changes) + "."]
    return done(place, " ".join(text), "warn" if changed.warnings else "good")


def expected_by(form: Form) -> ExpectedPolicy:
    return ExpectedPolicy(expected_policy_version=form.read(_Basis).policy_version)


def catch_up(
    connection: sa.Connection,
    name: str,
    form: Form,
    current: PolicyVersion,
    texts: Callable[[Policy], list[Texts]],
) -> list[str]:
    """Move a form that was filled in from an earlier policy to `current`, and say what that did.

    It keeps what its user altered, so that sending it again undoes no one else's change.
    """
    seen = form.read(_Basis).policy_version
    if seen in (None, current.version):
        return []
    basis = get_policy(connection, name, seen).policy
    form.refresh_unaltered(texts(basis), texts(current.policy))
    return changes_in_words(basis, current.policy)
