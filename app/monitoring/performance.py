"""How a version's predictions have turned out. Only decisions with an outcome enter into it."""

from typing import Any

import numpy as np
import sqlalchemy as sa
from scipy.special import expit

from riskplane.app.monitoring.answers import Backtest, Baseline, GradeBacktest, Performance
from riskplane.app.monitoring.grades import best_first
from riskplane.app.monitoring.sketch import Sketch
from riskplane.app.monitoring.summary import SCALE, Figures, Summary
from riskplane.app.registry.versions import Version, load_validation_set
from riskplane.models.evaluation import backtests
from riskplane.models.evaluation.metrics import BinaryMetrics
from riskplane.models.evaluation.ranking import RankedRows, auc_interval
from riskplane.models.evaluation.stability import FALSE_ALERT_RATE

# With enough loans, any gap between the PD and the default rate is significant.
_MATERIAL_EXCESS = 1.1
_MATERIAL_SHORTFALL = 0.8
_MIN_CLASS_FOR_ALERT = 10  # below it, DeLong's variance is itself too unsure
_TIED_SHARE = 0.9


def performance(
    connection: sa.Connection, version: Version, summary: Summary
) -> Performance | None:
    totals = summary.totals
    if not totals["outcomes"]:
        return None
    has_pd = isinstance(version.report.metrics, BinaryMetrics)
    tested = best_first(version, [band for band, f in summary.grades.items() if f["outcomes"]])
    alpha = FALSE_ALERT_RATE / (1 + len(tested))
    return Performance(
        **dict(backtest(totals, has_pd, alpha)),
        **_ranking(connection, version, summary),
        brier=totals["squared_error"] / SCALE / totals["outcomes"] if has_pd else None,
        grades=[
            GradeBacktest(**band._asdict(), **dict(backtest(summary.grades[band], has_pd, alpha)))
            for band in tested
        ],
    )


def backtest(figures: Figures, has_pd: bool, alpha: float) -> Backtest:
    outcomes, defaults = figures["outcomes"], figures["defaults"]
    rate, pd = defaults / outcomes, figures["outcomes_pd"] / SCALE / outcomes
    too_low, too_high = backtests.binomial_p_values(pd, defaults, outcomes)
    low, high = backtests.jeffreys_interval(defaults, outcomes)
    return Backtest(
        outcomes=outcomes,
        defaults=defaults,
        default_rate=rate,
        default_rate_low=low,
        default_rate_high=high,
        mean_pd=pd if has_pd else None,
        jeffreys_p_value=backtests.jeffreys_p_value(pd, defaults, outcomes) if has_pd else None,
        excess_p_value=too_low if has_pd else None,
        shortfall_p_value=too_high if has_pd else None,
        underestimated=has_pd and too_low < alpha and rate > _MATERIAL_EXCESS * pd,
        overestimated=has_pd and too_high < alpha and rate < _MATERIAL_SHORTFALL * pd,
    )


def _ranking(connection: sa.Connection, version: Version, summary: Summary) -> dict[str, Any]:
    totals = summary.totals
    smaller_class = min(totals["defaults"], totals["outcomes"] - totals["defaults"])
    if not smaller_class:
        return {}
    loans = summary.sketches["all"]
    ranked = loans.ranked()
    auc, variance = ranked.ranking.auc, ranked.counted_variance(ranked.influence)
    low, high = auc_interval(auc, variance)
    found = {"auc": auc, "auc_low": low, "auc_high": high, "gini": 2 * auc - 1}
    commonest = (ranked.ranking.bads + ranked.ranking.goods).max()
    tied = bool(commonest >= _TIED_SHARE * totals["outcomes"])
    found |= {"ks": ranked.ranking.ks, "tied": tied}
    if (baseline := _baseline(connection, version, loans, tied=tied)) is None:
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


def _baseline(
    connection: sa.Connection, version: Version, loans: Sketch, *, tied: bool
) -> Baseline | None:
    """Only booked loans have outcomes, and a sound model has a lower AUC on their narrower PDs."""
    metrics = version.report.metrics
    if not isinstance(metrics, BinaryMetrics):
        return None
    if tied:  # matching one PD would leave no ranking to fall short of
        return Baseline(auc=metrics.auc, auc_low=metrics.auc_low, min_pd=None, max_pd=None)

    validation_set = load_validation_set(connection, version.model, version.version)
    risk, (floors, ceilings) = validation_set.log_odds[:, 0], loans.bounds()
    lowest, highest = floors.min(), ceilings.max()
    kept = (lowest <= risk) & (risk < highest) & (validation_set.row_weights > 0)
    if not kept.any():
        return None
    outcome = validation_set.outcome[kept]
    weight = backtests.matching_weights(
        risk[kept], validation_set.row_weights[kept], ceilings, loans.counts
    )
    if len(np.unique(outcome[weight > 0])) < 2:
        return None
    ranked = RankedRows.of(outcome, risk[kept], weight)
    low, _ = auc_interval(ranked.ranking.auc, ranked.variance(ranked.influence))
    return Baseline(
        auc=ranked.ranking.auc, auc_low=low, min_pd=expit(lowest), max_pd=expit(highest)
    )
