"""Decision policies, and what they do to applicants."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field

from riskplane.app.registry import analysis, policies
from riskplane.app.registry.analysis import CutoffTable, Fairness
from riskplane.app.registry.policies import PolicyVersion
from riskplane.app.text import Note, VersionNumber
from riskplane.app.web.dependencies import Approver, PathVersion, Reader, Services, Trainer
from riskplane.app.web.routing import make_router
from riskplane.models.policy import Grade, Number, PointsScale, Probability, ReasonWording

router = make_router("Policies")


class WhichPolicy(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(None, description="Omitted: the one in force.")


class WhichCutoffs(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(None, description="Omitted: the live one.")
    cost_ratio: float | None = Field(None, description="Try another than the policy's.")


class PolicyChange(BaseModel, extra="forbid"):
    """What is left out stays as it is. A null cut-off goes back to its default."""

    scale: PointsScale | None = None
    grades: list[Grade] | None = None
    cost_ratio: Number | None = None
    approve_max_pd: Probability | None = None
    decline_above_pd: Probability | None = None
    reason: Note | None = Field(None, description="Kept in the audit trail.")


class ReasonsChange(BaseModel, extra="forbid"):
    reasons: dict[str, ReasonWording] = Field(description="By field. It replaces all wording.")
    reason: Note | None = Field(None, description="Kept in the audit trail.")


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
    changes: dict[str, Any] = change.model_dump(exclude_unset=True, exclude={"reason"})
    with runtime.registry_change() as connection:
        return policies.change_policy(connection, name, changes, caller.name, change.reason)


@router.put("/models/{name}/reasons")
def word_reasons(
    caller: Trainer, runtime: Services, name: str, change: ReasonsChange
) -> PolicyVersion:
    """Give fields your own reason codes and sentences, as a new version of the policy."""
    changes = {"reasons": change.reasons}
    with runtime.registry_change() as connection:
        return policies.change_policy(connection, name, changes, caller.name, change.reason)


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
