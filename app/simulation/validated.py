"""Cut-off and fairness figures of a version under a policy, from its validation rows."""

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_model, get_version, live_version
from riskplane.app.simulation.held_out import under_strategy
from riskplane.app.simulation.schemas import shown_arm
from riskplane.models.evaluation.cutoffs import Cutoff, cutoff_table, with_settings
from riskplane.models.evaluation.fairness import AgeTest, ColumnAudit, audit
from riskplane.models.evaluation.probable_groups import ProbabilityAudit, audit_probabilities
from riskplane.models.policy import Arm, Policy

_ARM = Field(description="The arm that these figures are of, if an experiment is running.")
_LEFT_OUT = Field(description="Which parts of the strategy these figures leave out, and why.")


class CutoffTable(BaseModel):
    version: int
    policy_version: int
    arm: Arm | None = _ARM
    cost_ratio: float
    cutoffs: list[Cutoff]
    warnings: list[str] = _LEFT_OUT


class Fairness(BaseModel):
    version: int
    policy_version: int
    arm: Arm | None = _ARM
    columns: list[ColumnAudit]
    probabilities: list[ProbabilityAudit]
    age_test: AgeTest | None
    warnings: list[str] = _LEFT_OUT


def cutoffs(
    connection: sa.Connection,
    name: str,
    version: int | None = None,
    cost_ratio: float | None = None,
    arm: Arm | None = None,
) -> CutoffTable:
    """Return the cut-off table. `cost_ratio` replaces the policy's for this table only."""
    version = version or live_version(get_model(connection, name))
    current = get_policy(connection, name)
    policy = current.policy.of_arm(arm := shown_arm(current.policy, arm))
    validation_set, warnings = under_strategy(connection, name, version, policy, for_cutoffs=True)
    get_version(connection, name, version).require_pd("it has no cut-off")
    if cost_ratio is not None:
        tried = Policy(cost_ratio=cost_ratio).cost_ratio
        policy = with_settings(policy, cost_ratio=tried, approve_max_pd=None, decline_above_pd=None)
    return CutoffTable(
        version=version,
        policy_version=current.version,
        arm=arm,
        cost_ratio=policy.cost_ratio,
        cutoffs=cutoff_table(validation_set, policy),
        warnings=warnings,
    )


def fairness(
    connection: sa.Connection, name: str, version: int, arm: Arm | None = None
) -> Fairness:
    current = get_policy(connection, name)
    policy = current.policy.of_arm(arm := shown_arm(current.policy, arm))
    validation_set, warnings = under_strategy(connection, name, version, policy)
    return Fairness(
        version=version,
        policy_version=current.version,
        arm=arm,
        columns=audit(validation_set, policy),
        probabilities=audit_probabilities(validation_set, policy),
        age_test=get_version(connection, name, version).report.age_test,
        warnings=warnings,
    )
