"""Decision policies, and what they do to applicants."""

from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import BaseModel, Field, create_model

from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Forbidden, Refusal
from riskplane.app.common.request_values import Note, VersionNumber
from riskplane.app.registry import policies, versions
from riskplane.app.registry.change_control import change_or_propose
from riskplane.app.registry.expectations import ExpectedPolicy
from riskplane.app.registry.policies import ChangedPolicy, PolicyEntry, PolicyVersion
from riskplane.app.registry.wording import Unworded, find_unworded, giving_reasons
from riskplane.app.simulation import validated
from riskplane.app.simulation.schemas import Simulation, SimulationOptions
from riskplane.app.simulation.validated import CutoffTable, Fairness
from riskplane.app.web.dependencies import PathVersion, Proposer, Reader, Services, Trainer
from riskplane.app.web.routing import OR_PROPOSED, make_router, proposed
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.simulating import JSON_LINES, Simulator
from riskplane.models.deciding.phrasebook import USUAL_REASONS
from riskplane.models.policy import Arm, Policy, ReasonWording, Wording

router = make_router("Policies")


class WhichPolicy(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(None, description="Omitted: the one in force.")


class WhichFields(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(
        None, description="Omitted: the live, or else the newest."
    )


class WhichArm(BaseModel, extra="forbid"):
    arm: Arm | None = Field(None, description="Of a running experiment. Omitted: the control.")


class WhichCutoffs(WhichArm):
    version: VersionNumber | None = Field(None, description="The default is the live version.")
    cost_ratio: float | None = Field(None, description="Try another than the policy's.")


class ChangeRequest(ExpectedPolicy, extra="forbid"):
    reason: Note | None = Field(None, description="Why you do this. The audit trail keeps it.")


# These have no defaults, since a generated client would send them in place of the values in force.
_SETTINGS: dict[str, Any] = {
    name: (
        field.rebuild_annotation() | None,
        Field(None, title=field.title, description=field.description),
    )
    for name, field in Policy.model_fields.items()
    if name != "reasons"  # It has a route of its own, which another role may use.
}


class PolicyChange(create_model("Settings", __base__=ChangeRequest, **_SETTINGS)):  # type: ignore[misc]
    """What is left out stays as it is. A null cut-off goes back to its default."""

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, include=set(_SETTINGS))


class Restoration(ChangeRequest):
    version: VersionNumber


class PolicyHistory(BaseModel):
    versions: list[PolicyEntry]


class WhichTwo(BaseModel, extra="forbid"):
    earlier: VersionNumber = Field(alias="from")
    later: VersionNumber | None = Field(None, alias="to", description="Omitted: the one in force.")


class PolicyDifference(BaseModel):
    changes: dict[str, dict[str, Any]] = Field(description="Each setting, `from` what `to` what.")


class ReasonsChange(ChangeRequest):
    reasons: dict[str, ReasonWording] = Field(description="By field. It replaces all wording.")


class ReasonsInForce(BaseModel):
    version: int
    policy_version: int
    reasons: dict[str, ReasonWording]
    unworded: Unworded
    usual: tuple[Wording, ...] = Field(description="A list to start from.")


class SimulationRequest(SimulationOptions):
    policy: PolicyChange | None = Field(None, description="Omitted: the policy in force.")


@router.get("/models/{name}/policy")
def get_policy(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichPolicy, Query()]
) -> PolicyVersion:
    """Get the policy in force, or an earlier version of it."""
    return runtime.read(policies.get_policy, name, which.version)


@router.patch("/models/{name}/policy", response_model=ChangedPolicy, responses=OR_PROPOSED)
def change_policy(
    caller: Proposer, runtime: Services, name: str, change: PolicyChange
) -> ChangedPolicy | Response:
    """Make a new version of the policy, if anything changes. An analyst's change is proposed."""
    return change_as(runtime, caller, name, change.settings, change)


@router.get("/models/{name}/policy/versions")
def list_policy_versions(_: Reader, runtime: Services, name: str) -> PolicyHistory:
    """List the policy's versions, newest first."""
    return PolicyHistory(versions=runtime.read(policies.policy_history, name))


@router.get("/models/{name}/policy/difference")
def compare_policies(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichTwo, Query()]
) -> PolicyDifference:
    two = [runtime.read(policies.get_policy, name, n).policy for n in (which.earlier, which.later)]
    return PolicyDifference(changes=policies.differences(*two))


@router.post("/models/{name}/policy/restore", response_model=ChangedPolicy, responses=OR_PROPOSED)
def restore_policy(
    caller: Proposer, runtime: Services, name: str, wanted: Restoration
) -> ChangedPolicy | Response:
    """Make a new version of the policy that says what an earlier one did, wording and all."""
    earlier = runtime.read(policies.get_policy, name, wanted.version).policy
    return change_as(runtime, caller, name, earlier.model_dump(), wanted)


@router.get("/models/{name}/reasons")
def get_reasons(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichFields, Query()]
) -> ReasonsInForce:
    """Get the wording in force, and the fields, nulls and special codes that have none."""
    current = runtime.read(policies.get_policy, name)
    number = which.version or runtime.read(versions.live_or_newest, name)
    version = runtime.read(versions.get_version, name, number)
    schema = runtime.read(giving_reasons, version, current.policy)
    return ReasonsInForce(
        version=number,
        policy_version=current.version,
        reasons=current.policy.reasons,
        unworded=find_unworded(schema, current.policy.reasons),
        usual=USUAL_REASONS,
    )


@router.put("/models/{name}/reasons", response_model=ChangedPolicy, responses=OR_PROPOSED)
def word_reasons(
    caller: Trainer, runtime: Services, name: str, change: ReasonsChange
) -> ChangedPolicy | Response:
    """Give fields your own reason codes and sentences, as a new version of the policy."""
    return change_as(runtime, caller, name, {"reasons": change.reasons}, change, Permission.TRAIN)


@router.get("/models/{name}/cutoffs")
def get_cutoffs(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichCutoffs, Query()]
) -> CutoffTable:
    """Get the approval rate, bad rate and cost at each cut-off."""
    return runtime.read(validated.cutoffs, name, which.version, which.cost_ratio, which.arm)


@router.get("/models/{name}/versions/{version}/fairness")
def get_fairness(
    _: Reader,
    runtime: Services,
    name: str,
    version: PathVersion,
    which: Annotated[WhichArm, Query()],
) -> Fairness:
    """Get each protected group's approval rate, adverse impact ratio, AUC and calibration."""
    return runtime.read(validated.fairness, name, version, which.arm)


def change_as(
    runtime: Runtime,
    caller: Caller,
    name: str,
    settings: dict[str, Any],
    why: ChangeRequest,
    needs: Permission = Permission.APPROVE,
) -> ChangedPolicy | Response:
    if not (why.reason or caller.may(needs)):
        raise Forbidden(
            f"{caller.described} may only propose this to an approver. To do so, give a `reason`."
        )
    with runtime.registry_change() as connection:
        result = change_or_propose(
            connection,
            name,
            settings,
            caller.name,
            why.reason,
            change_control=caller.must_propose(runtime.settings.change_control, needs),
            expected=why,
        )
    return result if isinstance(result, ChangedPolicy) else proposed(result)


@router.post(
    "/models/{name}/policy/simulate",
    response_model=Simulation,
    responses={200: {"content": {JSON_LINES: {}}}},
)
def simulate_policy(
    _: Reader, simulator: Simulator, name: str, wanted: SimulationRequest
) -> Simulation | Response:
    """Compare a draft policy or another version with what is in force. Nothing is logged.

    With `Accept: application/x-ndjson`, lines of `done` and `total` come before the result.
    """
    options = SimulationOptions(**wanted.model_dump(exclude={"policy"}))
    return simulator.run(name, wanted.policy.settings if wanted.policy else {}, options, _last_line)


def _last_line(end: Simulation | Refusal) -> Simulation | dict[str, Any]:
    if isinstance(end, Simulation):
        return end
    return {"status": end.status, "error": str(end), "code": end.code, "field": end.field}
