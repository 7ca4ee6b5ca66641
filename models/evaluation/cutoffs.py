"""What each possible cut-off would have approved, and at what cost."""

from typing import Literal

import numpy as np
from scipy.special import logit

from riskplane.models.evaluation.evidence import Evidence
from riskplane.models.evaluation.ranking import RankedRows
from riskplane.models.evaluation.results import Result, ratio
from riskplane.models.policy import Policy

Mark = Literal["approve", "decline", "lowest_cost"]


class Cutoff(Result):
    """The result of approving every PD up to `max_pd` and declining the rest."""

    max_pd: float
    min_score: float | None
    """None at a PD of 0 or 1, where the scale has no end."""
    approval_rate: float
    bad_rate: float | None
    """Among the approved."""
    defaults_avoided: float
    """The share of all defaults that is declined."""
    cost: float
    """Per applicant, in earnings of one good loan."""
    marks: tuple[Mark, ...]
    """Which of the policy's cut-offs this is, and whether it is the table's cheapest row."""


def cutoff_table(evidence: Evidence, policy: Policy, steps: int = 20) -> list[Cutoff]:
    """One row for each step in the approval rate and for each of the policy's cut-offs."""
    ranked = RankedRows.of(evidence.outcome, evidence.pd, evidence.weight)
    bads, goods = (np.append(0, np.cumsum(w)) for w in (ranked.ranking.bads, ranked.ranking.goods))
    approved = bads + goods
    rates = np.arange(1, steps) / steps
    stepped = ranked.risks[np.searchsorted(approved[1:] / approved[-1], rates)]
    limits = np.union1d(stepped, [policy.approve_cutoff, policy.decline_cutoff, 1.0])
    ends = np.searchsorted(ranked.risks, limits, side="right")
    # cost = (cost_ratio * defaults approved + good loans declined) / applicants
    costs = (policy.cost_ratio * bads[ends] + goods[-1] - goods[ends]) / approved[-1]
    marked: dict[Mark, float] = {
        "approve": policy.approve_cutoff,
        "decline": policy.decline_cutoff,
        "lowest_cost": limits[costs.argmin()],
    }
    return [
        Cutoff(
            max_pd=limit,
            min_score=policy.scale.score(logit(limit)) if 0 < limit < 1 else None,
            approval_rate=approved[end] / approved[-1],
            bad_rate=ratio(bads[end], approved[end]),
            defaults_avoided=1 - bads[end] / bads[-1],
            cost=cost,
            marks=tuple(mark for mark, pd in marked.items() if pd == limit),
        )
        for limit, end, cost in zip(limits, ends, costs, strict=True)
    ]
