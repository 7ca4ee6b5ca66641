"""What a version would do under the policy in force, from the rows it was validated on."""

import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app.common.errors import Conflict
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import (
    get_model,
    get_version,
    live_version,
    load_validation_set,
)
from riskplane.models.evaluation.cutoffs import Cutoff, cutoff_table
from riskplane.models.evaluation.fairness import AgeTest, ColumnAudit, audit
from riskplane.models.policy import Policy


class CutoffTable(BaseModel):
    version: int
    policy_version: int
    cost_ratio: float
    cutoffs: list[Cutoff]


class Fairness(BaseModel):
    version: int
    policy_version: int
    columns: list[ColumnAudit]
    age_test: AgeTest | None


def cutoffs(
    connection: sa.Connection,
    name: str,
    version: int | None = None,
    cost_ratio: float | None = None,
) -> CutoffTable:
    """`cost_ratio` tries another than the policy's, and changes nothing."""
    version = version or live_version(get_model(connection, name))
    validation_set = load_validation_set(connection, name, version)
    if validation_set.is_rating:
        raise Conflict(f"Version {version} is a rating model, which has no cut-off.")
    current = get_policy(connection, name)
    policy = current.policy
    if cost_ratio is not None:
        policy = Policy(scale=policy.scale, cost_ratio=cost_ratio)
    return CutoffTable(
        version=version,
        policy_version=current.version,
        cost_ratio=policy.cost_ratio,
        cutoffs=cutoff_table(validation_set, policy),
    )


def fairness(connection: sa.Connection, name: str, version: int) -> Fairness:
    current = get_policy(connection, name)
    return Fairness(
        version=version,
        policy_version=current.version,
        columns=audit(load_validation_set(connection, name, version), current.policy),
        age_test=get_version(connection, name, version).report.age_test,
    )
