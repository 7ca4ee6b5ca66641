"""Optimistic concurrency: refusing a change that was asked for from a stale view, or twice.

A caller may say what it saw. That is compared with the model while the model is locked, so of two
callers who saw the same, only one changes it.
"""

from collections.abc import Callable
from typing import ClassVar, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.common.errors import Conflict
from riskplane.app.common.request_values import VersionNumber
from riskplane.app.registry.versions import ModelState, get_model, lock_model

_Prepared = TypeVar("_Prepared")


class ExpectedVersions(BaseModel):
    audited_as: ClassVar[tuple[str, ...]] = ("promote", "rollback", "set_challenger")

    expected_live_version: VersionNumber | None = Field(
        None, description="409 unless it is live. Null: unless none is. Omitted: no check."
    )
    expected_challenger_version: VersionNumber | None = Field(
        None, description="The same, for the challenger."
    )
    expected_revision: int | None = Field(
        None,
        ge=0,
        description="409 unless it is the model's `revision`. "
        "This also notices a version that was replaced and has come back.",
    )

    def difference(self, connection: sa.Connection, model: ModelState) -> str | None:
        live, challenger = _named(model.live_version), _named(model.challenger_version)
        given = self.model_fields_set
        if "expected_live_version" in given and self.expected_live_version != model.live_version:
            return f"{live} is live, where {_named(self.expected_live_version)} was expected"
        wanted = self.expected_challenger_version
        if "expected_challenger_version" in given and wanted != model.challenger_version:
            return f"{challenger} is the challenger, where {_named(wanted)} was expected"
        if self.expected_revision not in (None, revision(connection, model.name)):
            return (
                "the model has changed since you saw it. "
                f"Now {live} is live, and {challenger} is the challenger"
            )
        return None


class ExpectedPolicy(BaseModel):
    audited_as: ClassVar[tuple[str, ...]] = ("change_policy",)

    expected_policy_version: VersionNumber | None = Field(
        None, description="409 unless it is the policy in force. Omitted: no check."
    )

    def difference(self, connection: sa.Connection, model: ModelState) -> str | None:
        wanted = self.expected_policy_version
        if wanted in (None, model.policy_version):
            return None
        return f"policy {model.policy_version} is in force, where policy {wanted} was expected"


def revision(connection: sa.Connection, name: str) -> int:
    """Count the changes of the live version and the challenger.

    Read it before the state that it stands for, so that it is never the newer of the two.
    """
    return audit.count(connection, name, ExpectedVersions.audited_as)


def prepare_and_lock(
    connection: sa.Connection,
    name: str,
    expected: ExpectedVersions | ExpectedPolicy | None,
    prepare: Callable[[ModelState], _Prepared],
) -> tuple[ModelState, _Prepared]:
    """Do the slow, read-only part of a change first, and then lock the model as it was found.

    On SQLite no decision can be logged while a model is locked, and a large strategy takes seconds
    to compile. If the model changes meanwhile, `prepare` is called again.
    """
    while True:
        seen = require_expected(connection, get_model(connection, name), expected)
        prepared = prepare(seen)
        if require_expected(connection, lock_model(connection, name), expected) == seen:
            return seen, prepared
        if connection.dialect.name == "sqlite":
            # This undoes only the lock: after an earlier write, no one else could have written.
            connection.connection.rollback()


def require_expected(
    connection: sa.Connection, model: ModelState, expected: ExpectedVersions | ExpectedPolicy | None
) -> ModelState:
    """Return the model, or raise Conflict if it is not as the caller expected."""
    if expected is None or not (difference := expected.difference(connection, model)):
        return model
    latest = audit.events(connection, model=model.name, actions=expected.audited_as, limit=1)
    by = "".join(
        f" The latest change was by {e.actor!r}, at {e.at:%Y-%m-%d %H:%M} UTC." for e in latest
    )
    raise Conflict(f"Nothing was changed: {difference}.{by}", code="stale")


def _named(version: int | None) -> str:
    return "no version" if version is None else f"version {version}"
