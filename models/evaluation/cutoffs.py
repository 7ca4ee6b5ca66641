"""What each possible cut-off would have approved, and at what cost."""

from typing import Any, Literal

import numpy as np
from scipy.special import logit

from riskplane.models.arrays import Floats
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.metrics.results import Result, ratio
from riskplane.models.policy import Policy

Mark = Literal["approve", "decline", "lowest_cost"]


class Cutoff(Result):
    """The result of approving every PD up to `max_pd`, where no rule or segment says otherwise."""

    max_pd: float
    min_score: float | None
    """None at a PD of 0 or 1, where the scale has no end."""
    approval_rate: float
    counteroffer_rate: float | None
    """The share that is declined with a counter-offer. None if the figures follow none."""
    bad_rate: float | None
    """The default rate of the approved."""
    defaults_avoided: float
    """The share of all defaults that is declined."""
    cost: float
    """The cost per applicant, in earnings of one good loan."""
    totals: dict[str, float]
    """The sum over the approved of the strategy's `profit`, `lifetime_loss` and `volume`."""
    marks: tuple[Mark, ...]
    """Which of the policy's cut-offs this is, and whether it is the table's cheapest row."""


def cutoff_table(validation_set: ValidationSet, policy: Policy, steps: int = 20) -> list[Cutoff]:
    """Return a row for each step in the approval rate, and for each of the policy's cut-offs."""
    rates = np.arange(1, steps) / steps
    stepped = np.quantile(
        validation_set.pd, rates, weights=validation_set.row_weights, method="inverted_cdf"
    )
    limits = np.union1d(_typeable(stepped), [policy.approve_cutoff, policy.decline_cutoff, 1.0])
    rows = [_cut_at(limit, validation_set, policy) for limit in limits.tolist()]
    marked: dict[Mark, float] = {
        "approve": policy.approve_cutoff,
        "decline": policy.decline_cutoff,
        "lowest_cost": min(rows, key=lambda row: row.cost).max_pd,
    }
    return [
        row.model_copy(update={"marks": tuple(m for m, pd in marked.items() if pd == row.max_pd)})
        for row in rows
    ]


def with_settings(policy: Policy, **settings: Any) -> Policy:
    """Return a what-if policy. It is not validated, as a tried cut-off may cross a segment's."""
    own = {name: getattr(policy, name) for name in Policy.model_fields}
    return Policy.model_construct(**own | settings)


def _typeable(limits: Floats) -> Floats:
    """Round PDs up, to the fewest decimals that keep them apart.

    A person types a row's PD into the policy, so the row must be that of the PD as it is written.
    Rounding down would lose every applicant who is tied at the limit, as many are on a scorecard.
    """
    for decimals in range(4, 9):
        rounded = np.ceil(limits * 10**decimals) / 10**decimals
        if len(set(rounded)) == len(set(limits)):
            break
    return rounded


def _cut_at(limit: float, validation_set: ValidationSet, policy: Policy) -> Cutoff:
    cutoffs = {"decline_above_pd": limit}
    if policy.approve_max_pd is not None:
        cutoffs = {"approve_max_pd": limit, "decline_above_pd": max(limit, policy.decline_cutoff)}
    tried = with_settings(policy, **cutoffs)
    approved, offered = validation_set.approved(tried), validation_set.counteroffered(tried)
    weight, bad = validation_set.row_weights, validation_set.outcome == 1
    bads_approved, goods_declined = weight[approved & bad].sum(), weight[~approved & ~bad].sum()
    money = validation_set.strategy_results.money if validation_set.strategy_results else {}
    return Cutoff(
        max_pd=limit,
        min_score=policy.scale.score(logit(limit)) if 0 < limit < 1 else None,
        approval_rate=weight[approved].sum() / weight.sum(),
        counteroffer_rate=None if offered is None else weight[offered].sum() / weight.sum(),
        bad_rate=ratio(bads_approved, weight[approved].sum()),
        defaults_avoided=1 - bads_approved / weight[bad].sum(),
        # cost = (cost_ratio * defaults approved + good loans declined) / applicants
        cost=(policy.cost_ratio * bads_approved + goods_declined) / weight.sum(),
        totals={name: np.nansum((weight * own)[approved]) for name, own in money.items()},
        marks=(),
    )
