"""Decision policies, and what they do to applicants."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field, create_model

from riskplane.app.common.text import Note, VersionNumber
from riskplane.app.registry import analysis, policies, versions
from riskplane.app.registry.analysis import CutoffTable, Fairness
from riskplane.app.registry.expectations import ExpectedPolicy
from riskplane.app.registry.policies import PolicyVersion
from riskplane.app.registry.wording import Unworded, find_unworded
from riskplane.app.web.dependencies import Approver, PathVersion, Reader, Services, Trainer
from riskplane.app.web.routing import make_router
from riskplane.models.deciding.usual_reasons import USUAL_REASONS
from riskplane.models.policy import Policy, ReasonWording, Wording

router = make_router("Policies")


class WhichPolicy(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(None, description="Omitted: the one in force.")


class WhichFields(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(
        None, description="Omitted: the live, or else the newest."
    )


class WhichCutoffs(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(None, description="Omitted: the live one.")
    cost_ratio: float | None = Field(None, description="Try another than the policy's.")


class _Change(ExpectedPolicy, extra="forbid"):
    reason: Note | None = Field(None, description="Kept in the audit trail.")


# Without their defaults, which a generated client would send in place of the values in force.
_SETTINGS: dict[str, Any] = {
    name: (
        field.rebuild_annotation() | None,
        Field(None, title=field.title, description=field.description),
    )
    for name, field in Policy.model_fields.items()
    if name != "reasons"  # it has a route of its own, which another role may use
}


class PolicyChange(create_model("Settings", __base__=_Change, **_SETTINGS)):  # type: ignore[misc]
    """What is left out stays as it is. A null cut-off goes back to its default."""


class ReasonsChange(_Change):
    reasons: dict[str, ReasonWording] = Field(description="By field. It replaces all wording.")


class ReasonsInForce(BaseModel):
    version: int
    policy_version: int
    reasons: dict[str, ReasonWording]
    unworded: Unworded
    usual: tuple[Wording, ...] = Field(description="A list to start from.")


@router.get("/models/{name}/policy")
def get_policy(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichPolicy, Query()]
) -> PolicyVersion:
    """The policy in force, or an earlier version of it."""
    with runtime.engine.connect() as connection:
        return policies.get_policy(connection, name, which.version)


@router.patch("/models/{name}/policy")
def change_policy(
    caller: Approver, runtime: Services, name: str, change: PolicyChange
) -> PolicyVersion:
    """Make a new version of the policy. It applies at once, with no retraining."""
    changes = change.model_dump(exclude_unset=True, include=set(_SETTINGS))
    with runtime.registry_change() as connection:
        return policies.change_policy(
            connection, name, changes, caller.name, change.reason, expected=change
        )


@router.get("/models/{name}/reasons")
def get_reasons(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichFields, Query()]
) -> ReasonsInForce:
    """The wording in force, and which of a version's fields, nulls and special codes have none."""
    with runtime.engine.connect() as connection:
        current = policies.get_policy(connection, name)
        number = which.version or versions.get_model(connection, name).live_version
        number = number or versions.list_versions(connection, name)[-1].version
        schema = versions.get_version(connection, name, number).input_schema
    return ReasonsInForce(
        version=number,
        policy_version=current.version,
        reasons=current.policy.reasons,
        unworded=find_unworded(schema, current.policy.reasons),
        usual=USUAL_REASONS,
    )


@router.put("/models/{name}/reasons")
def word_reasons(
    caller: Trainer, runtime: Services, name: str, change: ReasonsChange
) -> PolicyVersion:
    """Give fields your own reason codes and sentences, as a new version of the policy."""
    changes = {"reasons": change.reasons}
    with runtime.registry_change() as connection:
        return policies.change_policy(
            connection, name, changes, caller.name, change.reason, expected=change
        )


@router.get("/models/{name}/cutoffs")
def get_cutoffs(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichCutoffs, Query()]
) -> CutoffTable:
    """Approval rate, bad rate and cost at each cut-off."""
    with runtime.engine.connect() as connection:
        return analysis.cutoffs(connection, name, which.version, which.cost_ratio)


@router.get("/models/{name}/versions/{version}/fairness")
def get_fairness(_: Reader, runtime: Services, name: str, version: PathVersion) -> Fairness:
    """Each protected group's approval rate, adverse impact ratio, AUC and calibration."""
    with runtime.engine.connect() as connection:
        return analysis.fairness(connection, name, version)
