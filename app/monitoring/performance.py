"""How a version's predictions have turned out. Only decisions with an outcome enter into it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa

from riskplane.app.decisions.grades import best_first
from riskplane.app.monitoring.answers import GradeBacktest, Performance
from riskplane.app.monitoring.figures import loans_in_totals
from riskplane.app.monitoring.summary import Summary
from riskplane.app.registry.versions import Version, load_validation_set
from riskplane.models.arrays import Booleans, Floats
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.metrics import backtests
from riskplane.models.metrics.backtests import Loans, RankedLoans
from riskplane.models.metrics.ranking import RankedRows, auc_interval
from riskplane.models.metrics.stability import FALSE_ALERT_RATE
from riskplane.models.outputs.base import GradeBand
from riskplane.models.outputs.default import pd_of
from riskplane.models.policy import Policy

_MIN_CLASS_FOR_ALERT = 10  # below it, DeLong's variance is itself too unsure


def _loans_in_rows(is_bad: Booleans, pd: Floats, weight: Floats) -> Loans:
    rate, mean_pd, brier = (
        float(np.average(values, weights=weight)) for values in (is_bad, pd, (pd - is_bad) ** 2)
    )
    effective = backtests.effective_loans(is_bad, weight)
    return Loans(len(is_bad), int(is_bad.sum()), rate, mean_pd, brier, effective)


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
        ranks = RankedLoans(ranked, ranked.counted_variance(ranked.influence), *sketch.bounds())
    grades = {band: loans_in_totals(f) for band, f in summary.grades.items() if f["outcomes"]}
    return _performance(connection, version, loans_in_totals(totals), grades, ranks)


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
    output, ranks = version.output, None
    risk = output.risk(log_odds)
    pd, grade = pd_of(risk), output.grade(output.predict(log_odds), policy)
    grades = {
        band: _loans_in_rows(is_bad[rows], pd[rows], weight[rows])
        for at, band in enumerate(output.grade_bands(policy))
        if (rows := grade == at).any()
    }
    if is_bad.any() and not is_bad.all():
        ranked = RankedRows.of(is_bad, risk, weight)
        variance = ranked.variance(ranked.influence)
        ranks = RankedLoans(ranked, variance, risk, np.nextafter(risk, np.inf))
    return _performance(connection, version, _loans_in_rows(is_bad, pd, weight), grades, ranks)


def _performance(
    connection: sa.Connection,
    version: Version,
    whole: Loans,
    grades: Mapping[GradeBand, Loans],
    ranks: RankedLoans | None,
) -> Performance:
    alpha = FALSE_ALERT_RATE / (1 + len(grades))
    return Performance(
        **version.output.backtest(whole, alpha),
        **(_ranking(connection, version, whole, ranks) if ranks else {}),
        grades=[
            GradeBacktest(**band._asdict(), **version.output.backtest(grades[band], alpha))
            for band in best_first(version, grades)
        ],
    )


def _ranking(
    connection: sa.Connection, version: Version, whole: Loans, ranks: RankedLoans
) -> dict[str, Any]:
    ranked, variance = ranks.ranked, ranks.variance
    auc, smaller_class = ranked.auc, min(whole.defaults, whole.outcomes - whole.defaults)
    low, high = auc_interval(auc, variance)
    found = {"auc": auc, "auc_low": low, "auc_high": high, "gini": 2 * auc - 1}
    found |= {"ks": ranked.ks, "tied": ranks.are_tied}

    def load() -> ValidationSet:
        return load_validation_set(connection, version.model, version.version).as_served()

    if (baseline := version.report.metrics.auc_baseline(ranks, load)) is None:
        return found
    # The published test takes the first AUC as exact. An alert allows for its uncertainty too.
    cautious_p_value = backtests.auc_change_p_value(baseline.auc_low, auc, variance)
    return found | {
        "baseline": baseline,
        "auc_change_p_value": backtests.auc_change_p_value(baseline.auc, auc, variance),
        "auc_fell": smaller_class >= _MIN_CLASS_FOR_ALERT
        and cautious_p_value is not None
        and cautious_p_value < FALSE_ALERT_RATE,
    }
