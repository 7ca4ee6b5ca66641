"""A model's decision policies. A change adds a version; old decisions keep the one they used."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app import audit
from riskplane.app.common.errors import Invalid, NotFound
from riskplane.app.db.tables import models, policies, versions
from riskplane.app.registry.expectations import ExpectedPolicy, lock_as_expected
from riskplane.app.registry.versions import get_model
from riskplane.models.policy import Policy


class PolicyVersion(BaseModel):
    version: int
    policy: Policy
    created_at: datetime
    created_by: str


def get_policy(connection: sa.Connection, name: str, number: int | None = None) -> PolicyVersion:
    """The policy in force, or an earlier one."""
    current = get_model(connection, name).policy_version
    query = policies.select().where(
        policies.c.model == name, policies.c.version == (number or current)
    )
    row = connection.execute(query).mappings().first()
    if row is None:
        raise NotFound(f"Model {name!r} has no policy version {number}.")
    return PolicyVersion(**row)


def change_policy(
    connection: sa.Connection,
    name: str,
    changes: Mapping[str, Any],
    actor: str,
    reason: str | None = None,
    *,
    expected: ExpectedPolicy | None = None,
) -> PolicyVersion:
    """Replace the named settings of the policy in force, and keep the others."""
    number = lock_as_expected(connection, name, expected).policy_version + 1
    current = get_policy(connection, name).policy
    policy = Policy.model_validate(current.model_dump() | dict(changes))
    altered = differences(current, policy)
    if "reasons" in altered:
        _refuse_unknown_fields(connection, name, policy)
        _refuse_nul(altered["reasons"]["to"])
    store_policy(connection, name, number, policy, actor)
    connection.execute(models.update().where(models.c.name == name).values(policy_version=number))
    audit.record(
        connection,
        actor,
        "change_policy",
        model=name,
        reason=reason,
        policy_version=number,
        changed=sorted(altered),
        values=altered,
    )
    return get_policy(connection, name)


def differences(before: Policy, after: Policy) -> dict[str, dict[str, Any]]:
    """Each setting that differs, "from" what "to" what. Of the wording, only the fields that do."""
    old, new = before.model_dump(mode="json"), after.model_dump(mode="json")
    for field, wording in before.reasons.items():
        if after.reasons.get(field) == wording:
            del old["reasons"][field], new["reasons"][field]
    return {key: {"from": old[key], "to": new[key]} for key in new if old[key] != new[key]}


def store_policy(
    connection: sa.Connection, name: str, number: int, policy: Policy, actor: str
) -> None:
    # Stored whole, so that a later release's defaults cannot change a past decision.
    connection.execute(
        policies.insert().values(
            model=name, version=number, policy=policy.model_dump(mode="json"), created_by=actor
        )
    )


def _refuse_unknown_fields(connection: sa.Connection, name: str, policy: Policy) -> None:
    schemas = connection.scalars(sa.select(versions.c.input_schema).where(versions.c.model == name))
    known = {field["name"] for schema in schemas for field in schema["fields"]}
    if unknown := sorted(policy.reasons.keys() - known):
        raise Invalid(f"No version of {name!r} scores {', '.join(map(repr, unknown))}.")


def _refuse_nul(wording: Mapping[str, Mapping[str, str | None]]) -> None:
    """Not a rule of `Policy`, since a stored policy that holds one must still load."""
    for field, parts in wording.items():
        for part, text in parts.items():
            if text and "\0" in text:
                raise Invalid(f"`{part}` in {field!r} must not contain a NUL character.")
