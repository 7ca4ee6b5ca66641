"""How a version's predictions have turned out. Only decisions with an outcome enter into it."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import sqlalchemy as sa
from scipy.special import expit

from riskplane.app.decisions.grades import GradeBand, bands_of, best_first
from riskplane.app.monitoring.answers import Backtest, Baseline, GradeBacktest, Performance
from riskplane.app.monitoring.summary import SCALE, Figures, Summary
from riskplane.app.registry.versions import Version, load_validation_set
from riskplane.models.arrays import Booleans, Floats
from riskplane.models.metrics import backtests
from riskplane.models.metrics.ranking import RankedRows, auc_interval
from riskplane.models.metrics.stability import FALSE_ALERT_RATE
from riskplane.models.outputs.default import BinaryMetrics, pd_of
from riskplane.models.policy import Policy
from riskplane.models.risk import risk_of

# With enough loans, any gap between the PD and the default rate is significant.
_MATERIAL_EXCESS = 1.1
_MATERIAL_SHORTFALL = 0.8
_MIN_CLASS_FOR_ALERT = 10  # below it, DeLong's variance is itself too unsure
_TIED_SHARE = 0.9


class _Loans(NamedTuple):
    """What a back-test needs to know of some loans. The two counts are never weighted."""

    outcomes: int
    defaults: int
    default_rate: float
    mean_pd: float
    effective_loans: float

    @classmethod
    def of_figures(cls, figures: Figures) -> Self:
        outcomes, defaults = figures["outcomes"], figures["defaults"]
        pd = figures["outcomes_pd"] / SCALE / outcomes
        return cls(outcomes, defaults, defaults / outcomes, pd, outcomes)

    @classmethod
    def of_rows(cls, is_bad: Booleans, pd: Floats, weight: Floats) -> Self:
        rate, mean_pd = (float(np.average(values, weights=weight)) for values in (is_bad, pd))
        effective = backtests.effective_loans(is_bad, weight)
        return cls(len(is_bad), int(is_bad.sum()), rate, mean_pd, effective)


class _Ranks(NamedTuple):
    """Loans by risk. The risk of each entry is at least its floor, and under its ceiling."""

    ranked: RankedRows
    variance: float | None
    floors: Floats
    ceilings: Floats


def performance(
    connection: sa.Connection, version: Version, summary: Summary
) -> Performance | None:
    """Test the decisions of the log."""
    totals, ranks = summary.totals, None
    if not totals["outcomes"]:
        return None
    if 0 < totals["defaults"] < totals["outcomes"]:
        sketch = summary.sketches["all"]
        ranked = sketch.ranked()
        ranks = _Ranks(ranked, ranked.counted_variance(ranked.influence), *sketch.bounds())
    grades = {band: _Loans.of_figures(f) for band, f in summary.grades.items() if f["outcomes"]}
    brier = totals["squared_error"] / SCALE / totals["outcomes"]
    return _performance(connection, version, _Loans.of_figures(totals), grades, ranks, brier)


def performance_of_rows(
    connection: sa.Connection,
    version: Version,
    policy: Policy,
    log_odds: Floats,
    defaulted: Floats,
    weight: Floats,
) -> Performance | None:
    """Test rows that were only scored. `defaulted` is NaN where it is not known."""
    if not (known := ~np.isnan(defaulted)).any():
        return None
    log_odds, is_bad, weight = log_odds[known], defaulted[known] == 1, weight[known]
    risk, ranks = risk_of(log_odds), None
    pd = pd_of(risk)
    if names := version.metrics.grades:
        bands, grade = list(map(GradeBand, names)), log_odds.argmax(axis=1)
    else:
        bands, grade = bands_of(policy), policy.grade_each(pd)
    grades = {
        band: _Loans.of_rows(is_bad[rows], pd[rows], weight[rows])
        for at, band in enumerate(bands)
        if (rows := grade == at).any()
    }
    if is_bad.any() and not is_bad.all():
        ranked = RankedRows.of(is_bad, risk, weight)
        ranks = _Ranks(ranked, ranked.variance(ranked.influence), risk, np.nextafter(risk, np.inf))
    brier = float(np.average((pd - is_bad) ** 2, weights=weight))
    whole = _Loans.of_rows(is_bad, pd, weight)
    return _performance(connection, version, whole, grades, ranks, brier)


def backtest(figures: Figures, has_pd: bool, alpha: float) -> Backtest:
    return _backtest(_Loans.of_figures(figures), has_pd, alpha)


def _performance(
    connection: sa.Connection,
    version: Version,
    whole: _Loans,
    grades: Mapping[GradeBand, _Loans],
    ranks: _Ranks | None,
    brier: float,
) -> Performance:
    has_pd = isinstance(version.report.metrics, BinaryMetrics)
    alpha = FALSE_ALERT_RATE / (1 + len(grades))
    return Performance(
        **dict(_backtest(whole, has_pd, alpha)),
        **(_ranking(connection, version, whole, ranks) if ranks else {}),
        brier=brier if has_pd else None,
        grades=[
            GradeBacktest(**band._asdict(), **dict(_backtest(grades[band], has_pd, alpha)))
            for band in best_first(version, grades)
        ],
    )


def _backtest(loans: _Loans, has_pd: bool, alpha: float) -> Backtest:
    rate, pd = loans.default_rate, loans.mean_pd
    effective = rate * loans.effective_loans, loans.effective_loans
    too_low, too_high = backtests.binomial_p_values(pd, *effective)
    low, high = backtests.jeffreys_interval(*effective)
    return Backtest(
        outcomes=loans.outcomes,
        defaults=loans.defaults,
        default_rate=rate,
        default_rate_low=low,
        default_rate_high=high,
        mean_pd=pd if has_pd else None,
        jeffreys_p_value=backtests.jeffreys_p_value(pd, *effective) if has_pd else None,
        excess_p_value=too_low if has_pd else None,
        shortfall_p_value=too_high if has_pd else None,
        underestimated=has_pd and too_low < alpha and rate > _MATERIAL_EXCESS * pd,
        overestimated=has_pd and too_high < alpha and rate < _MATERIAL_SHORTFALL * pd,
    )


def _ranking(
    connection: sa.Connection, version: Version, whole: _Loans, ranks: _Ranks
) -> dict[str, Any]:
    ranked, variance = ranks.ranked, ranks.variance
    auc, smaller_class = ranked.ranking.auc, min(whole.defaults, whole.outcomes - whole.defaults)
    low, high = auc_interval(auc, variance)
    found = {"auc": auc, "auc_low": low, "auc_high": high, "gini": 2 * auc - 1}
    at_each_risk = ranked.ranking.bads + ranked.ranking.goods
    tied = bool(at_each_risk.max() >= _TIED_SHARE * at_each_risk.sum())
    found |= {"ks": ranked.ranking.ks, "tied": tied}
    if (baseline := _baseline(connection, version, ranks, tied=tied)) is None:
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
    connection: sa.Connection, version: Version, loans: _Ranks, *, tied: bool
) -> Baseline | None:
    """Only booked loans have outcomes, and a sound model has a lower AUC on their narrower PDs."""
    metrics = version.report.metrics
    if not isinstance(metrics, BinaryMetrics):
        return None
    if tied:  # matching one PD would leave no ranking to fall short of
        return Baseline(auc=metrics.auc, auc_low=metrics.auc_low, min_pd=None, max_pd=None)

    validation_set = load_validation_set(connection, version.model, version.version)
    risk, lowest, highest = validation_set.log_odds[:, 0], loans.floors.min(), loans.ceilings.max()
    kept = (lowest <= risk) & (risk < highest) & (validation_set.row_weights > 0)
    if not kept.any():
        return None
    outcome = validation_set.outcome[kept]
    weight = backtests.matching_weights(
        risk[kept],
        validation_set.row_weights[kept],
        loans.ceilings,
        loans.ranked.bad_weight + loans.ranked.good_weight,
    )
    if len(np.unique(outcome[weight > 0])) < 2:
        return None
    ranked = RankedRows.of(outcome, risk[kept], weight)
    low, _ = auc_interval(ranked.ranking.auc, ranked.variance(ranked.influence))
    return Baseline(
        auc=ranked.ranking.auc, auc_low=low, min_pd=expit(lowest), max_pd=expit(highest)
    )
