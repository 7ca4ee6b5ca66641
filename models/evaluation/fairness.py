"""How a model and its policy treat the groups of each protected column."""

import math
from typing import Literal

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.evaluation.backtests import jeffreys_interval
from riskplane.models.evaluation.evidence import Evidence
from riskplane.models.evaluation.groups import (
    AGE_EDGES,
    AGE_LABELS,
    ELDERLY_FROM,
    MISSING,
    OTHER,
    Groups,
)
from riskplane.models.evaluation.metrics import auc
from riskplane.models.evaluation.results import Z_95, Result, effective_rows, weights_or_ones
from riskplane.models.policy import Policy

MIN_GROUP_ROWS = 30
FOUR_FIFTHS = 0.8


class ImpactRatio(Result):
    """A group's approval rate over the reference group's, with a 95% interval."""

    ratio: float
    low: float
    high: float
    finding: Literal["reference", "clear", "inconclusive", "adverse"]
    """Whether the interval lies above four fifths, spans it, or lies below it."""


class GroupAudit(Result):
    """A default model fills the figures up to `default_rate_high`; a rating model, the rest."""

    label: str
    rows: int
    too_small: bool
    approval_rate: float | None = None
    impact: ImpactRatio | None = None
    auc: float | None = None
    mean_pd: float | None = None
    default_rate: float | None = None
    default_rate_low: float | None = None
    default_rate_high: float | None = None
    accuracy: float | None = None
    mean_notch_error: float | None = None
    """Above 0, the group is graded worse than it should be."""


class ColumnAudit(Result):
    column: str
    reference_group: str | None
    """The most approved of the groups that are large enough."""
    groups: list[GroupAudit]


class AgeBand(Result):
    label: str
    rows: int
    mean_log_odds: float
    """What age adds to the log-odds of default: lower is kinder."""


class AgeTest(Result):
    field: str
    passed: bool | None
    """None if the rows hold nobody on one side of 62."""
    shortfall_log_odds: float | None
    """The worst band from 62 up, less the best younger band."""
    bands: list[AgeBand]
    sentence: str


def audit(evidence: Evidence, policy: Policy) -> list[ColumnAudit]:
    return [_audit_column(name, g, evidence, policy) for name, g in evidence.groups.items()]


def age_test(
    field: str, ages: Floats, contributions: Floats, weight: Floats | None = None
) -> AgeTest:
    """Whether applicants of 62 and over do at least as well on age as every younger band.

    `contributions` holds what the age field added to each row's log-odds of default.
    """
    weight = weights_or_ones(weight, len(ages))
    band_of_row = np.searchsorted(AGE_EDGES, ages, side="right")
    bands = {}
    for index, label in enumerate(AGE_LABELS):
        rows = (band_of_row == index) & ~np.isnan(ages) & (weight > 0)
        if rows.any():
            mean = np.average(contributions[rows], weights=weight[rows])
            bands[index] = AgeBand(label=label, rows=int(rows.sum()), mean_log_odds=mean)
    last_younger = AGE_EDGES.index(ELDERLY_FROM)
    younger = [band for index, band in bands.items() if index <= last_younger]
    elderly = [band for index, band in bands.items() if index > last_younger]

    passed, shortfall = None, None
    sentence = f"{field} could not be tested: it needs applicants on both sides of 62."
    if younger and elderly:
        best = min(younger, key=lambda band: band.mean_log_odds)
        worst = max(elderly, key=lambda band: band.mean_log_odds)
        shortfall = worst.mean_log_odds - best.mean_log_odds
        passed = shortfall <= 1e-9
        sentence = (
            f"Applicants of 62 and over do no worse on {field} than any younger band."
            if passed
            else f"Applicants aged {worst.label} do worse on {field} than those aged {best.label}."
        )
    return AgeTest(
        field=field,
        passed=passed,
        shortfall_log_odds=shortfall,
        bands=list(bands.values()),
        sentence=sentence,
    )


def _audit_column(name: str, groups: Groups, evidence: Evidence, policy: Policy) -> ColumnAudit:
    weight = evidence.row_weights
    members = [
        (label, rows)
        for code, label in enumerate(groups.labels)
        if len(rows := np.flatnonzero((groups.codes == code) & (weight > 0)))
    ]
    if evidence.is_rating:
        audits = [_rating_group(label, rows, evidence) for label, rows in members]
        return ColumnAudit(column=name, reference_group=None, groups=audits)

    audits = [_default_group(label, rows, evidence, policy) for label, rows in members]
    approvals = {
        index: (group.approval_rate or 0.0, effective_rows(weight[rows]))
        for index, (group, (_, rows)) in enumerate(zip(audits, members, strict=True))
        if not group.too_small
    }
    eligible = [index for index in approvals if audits[index].label not in (MISSING, OTHER)]
    reference = max(eligible, key=approvals.__getitem__, default=None)
    if reference is None or approvals[reference][0] == 0:
        return ColumnAudit(column=name, reference_group=None, groups=audits)
    for index, approval in approvals.items():
        impact = (
            ImpactRatio(ratio=1, low=1, high=1, finding="reference")
            if index == reference
            else _impact_ratio(*approval, *approvals[reference])
        )
        audits[index] = audits[index].model_copy(update={"impact": impact})
    return ColumnAudit(column=name, reference_group=audits[reference].label, groups=audits)


def _default_group(label: str, rows: Integers, evidence: Evidence, policy: Policy) -> GroupAudit:
    pd, outcome, weight = evidence.pd[rows], evidence.outcome[rows], evidence.row_weights[rows]
    too_small, size = len(rows) < MIN_GROUP_ROWS, effective_rows(weight)
    default_rate = float(np.average(outcome, weights=weight))
    low, high = jeffreys_interval(default_rate * size, size)
    return GroupAudit(
        label=label,
        rows=len(rows),
        too_small=too_small,
        approval_rate=np.average(pd <= policy.approve_cutoff, weights=weight),
        auc=None if too_small or outcome.min() == outcome.max() else auc(outcome, pd, weight),
        mean_pd=np.average(pd, weights=weight),
        default_rate=default_rate,
        default_rate_low=low,
        default_rate_high=high,
    )


def _rating_group(label: str, rows: Integers, evidence: Evidence) -> GroupAudit:
    error = evidence.log_odds[rows].argmax(axis=1) - evidence.outcome[rows]
    weight = evidence.row_weights[rows]
    return GroupAudit(
        label=label,
        rows=len(rows),
        too_small=len(rows) < MIN_GROUP_ROWS,
        accuracy=np.average(error == 0, weights=weight),
        mean_notch_error=np.average(error, weights=weight),
    )


def _impact_ratio(rate: float, rows: float, base_rate: float, base_rows: float) -> ImpactRatio:
    """Katz's interval: ln(p1 / p0) +- z sqrt((1 - p1) / (n1 p1) + (1 - p0) / (n0 p0)).

    Half an approval and half a refusal are added to each group, so that it holds at 0% and 100%.
    """
    n1, n0 = rows + 1, base_rows + 1
    p1, p0 = (rate * rows + 0.5) / n1, (base_rate * base_rows + 0.5) / n0
    margin = math.exp(Z_95 * math.sqrt((1 - p1) / (n1 * p1) + (1 - p0) / (n0 * p0)))
    ratio = rate / base_rate
    low, high = min(p1 / p0 / margin, ratio), max(p1 / p0 * margin, ratio)
    if high < FOUR_FIFTHS:
        return ImpactRatio(ratio=ratio, low=low, high=high, finding="adverse")
    return ImpactRatio(
        ratio=ratio, low=low, high=high, finding="clear" if low >= FOUR_FIFTHS else "inconclusive"
    )
