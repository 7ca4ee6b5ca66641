"""What the two forms that edit a policy share: each saves what it shows, or nothing."""

from collections.abc import Callable

import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app.common.errors import Invalid
from riskplane.app.common.text import VersionNumber
from riskplane.app.registry.expectations import ExpectedPolicy, lock_as_expected
from riskplane.app.registry.policies import PolicyVersion, change_policy, differences, get_policy
from riskplane.app.web.dashboard.forms import Form, Texts
from riskplane.app.web.dashboard.policy_form import changes_in_words
from riskplane.models.policy import Policy

_MOST_CHANGES_NAMED = 8


class _Basis(BaseModel):
    """The policy that a form was filled in from."""

    policy_version: VersionNumber | None = None


def save(
    connection: sa.Connection, name: str, form: Form, actor: str, read: Callable[[Policy], Policy]
) -> str:
    """Store what `read` makes of the policy in force. Returns what changed, in words."""
    seen = form.read(_Basis).policy_version
    lock_as_expected(connection, name, ExpectedPolicy(expected_policy_version=seen))
    current = get_policy(connection, name).policy
    wanted = read(current)
    if not (altered := differences(current, wanted)):
        raise Invalid("The form holds no change to save.")
    change_policy(connection, name, wanted.model_dump(include=set(altered)), actor, form.reason())
    changes = changes_in_words(current, wanted)
    if len(changes) > _MOST_CHANGES_NAMED:
        changes[2:] = [f"and {len(changes) - 2:,} more changes, which the audit trail lists"]
    return "; ".join(changes)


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
