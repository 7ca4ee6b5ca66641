"""How a version's predictions have turned out."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from riskplane.app.monitoring.answers import Backtest, Baseline, GradeBacktest, Performance
from riskplane.app.monitoring.summary import SCALE, Figures, Summary
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import Version, load_evidence
from riskplane.models.evaluation import backtests
from riskplane.models.evaluation.metrics import BinaryMetrics
from riskplane.models.evaluation.ranking import RankedRows, auc_interval
from riskplane.models.evaluation.stability import FALSE_ALERT_RATE

_MATERIAL_EXCESS = 1.1  # with enough loans, any excess of defaults is significant
_MIN_CLASS_FOR_ALERT = 10  # below it, DeLong's variance is itself too unsure


def performance(
    connection: sa.Connection, version: Version, summary: Summary, grades: Sequence[str]
) -> Performance | None:
    totals = summary.totals
    if not totals["outcomes"]:
        return None
    has_pd = isinstance(version.report.metrics, BinaryMetrics)
    tested = [g for g in grades if g in summary.grades and summary.grades[g]["outcomes"]]
    alpha = FALSE_ALERT_RATE / (1 + len(tested))
    return Performance(
        **dict(_backtest(totals, has_pd, alpha)),
        **_ranking(connection, version, summary),
        brier=totals["squared_error"] / SCALE / totals["outcomes"] if has_pd else None,
        grades=[
            GradeBacktest(grade=grade, **dict(_backtest(summary.grades[grade], has_pd, alpha)))
            for grade in tested
        ],
    )


def _backtest(figures: Figures, has_pd: bool, alpha: float) -> Backtest:
    outcomes, defaults = figures["outcomes"], figures["defaults"]
    rate, pd = defaults / outcomes, figures["outcomes_pd"] / SCALE / outcomes
    p_value = backtests.jeffreys_p_value(pd, defaults, outcomes)
    low, high = backtests.jeffreys_interval(defaults, outcomes)
    return Backtest(
        outcomes=outcomes,
        defaults=defaults,
        default_rate=rate,
        default_rate_low=low,
        default_rate_high=high,
        mean_pd=pd if has_pd else None,
        jeffreys_p_value=p_value if has_pd else None,
        underestimated=has_pd and p_value < alpha and rate > _MATERIAL_EXCESS * pd,
    )


def _ranking(connection: sa.Connection, version: Version, summary: Summary) -> dict[str, Any]:
    totals = summary.totals
    smaller_class = min(totals["defaults"], totals["outcomes"] - totals["defaults"])
    if not smaller_class:
        return {}
    ranked = summary.sketches["all"].ranked()
    auc, variance = ranked.ranking.auc, ranked.counted_variance(ranked.influence)
    low, high = auc_interval(auc, variance)
    found = {"auc": auc, "auc_low": low, "auc_high": high, "gini": 2 * auc - 1}
    found["ks"] = ranked.ranking.ks
    if (baseline := _baseline(connection, version, totals)) is None:
        return found
    # The published test takes the first AUC as exact. An alert allows for its doubt too.
    beyond_doubt = backtests.auc_change_p_value(baseline.auc_low, auc, variance)
    return found | {
        "baseline": baseline,
        "auc_change_p_value": backtests.auc_change_p_value(baseline.auc, auc, variance),
        "auc_fell": smaller_class >= _MIN_CLASS_FOR_ALERT
        and beyond_doubt is not None
        and beyond_doubt < FALSE_ALERT_RATE,
    }


def _baseline(connection: sa.Connection, version: Version, totals: Figures) -> Baseline | None:
    """Declined loans seldom have outcomes, and even a sound model has a lower AUC without them."""
    metrics = version.report.metrics
    if not isinstance(metrics, BinaryMetrics):
        return None
    declined_share = totals["declined"] / totals["decisions"]
    if totals["outcomes_declined"] / totals["outcomes"] >= declined_share / 2:
        return Baseline(auc=metrics.auc, auc_low=metrics.auc_low, max_pd=None)

    cutoff = get_policy(connection, version.model).policy.decline_cutoff
    evidence = load_evidence(connection, version.model, version.version)
    kept = (evidence.pd <= cutoff) & (evidence.row_weights > 0)
    if not 0 < evidence.outcome[kept].sum() < kept.sum():
        return None
    ranked = RankedRows.of(evidence.outcome[kept], evidence.pd[kept], evidence.row_weights[kept])
    low, _ = auc_interval(ranked.ranking.auc, ranked.variance(ranked.influence))
    return Baseline(auc=ranked.ranking.auc, auc_low=low, max_pd=cutoff)
