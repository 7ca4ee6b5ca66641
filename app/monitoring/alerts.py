"""Findings in plain words, the gravest first."""

from collections.abc import Sequence

from riskplane.app.monitoring.answers import Alert, Backtest, Performance
from riskplane.models.metrics.stability import Drift, Stability
from riskplane.models.outputs.base import GradeBand

_BIN_WORDS = {
    "(missing)": "a null",
    "(unseen)": "a category that training never saw",
    "(other)": "one of the rarer categories",
}


def alerts(
    stability: Stability,
    performance: Performance | None,
    unreadable: int = 0,
    by_segment: Sequence[Alert] = (),
) -> list[Alert]:
    found = [] if performance is None else _performance_alerts(performance)
    found += by_segment
    if stability.score.drifted:
        found.append(
            Alert(kind="score_drift", text=f"The score {_describe_drift(stability.score)}")
        )
    drifted = [(name, drift) for name, drift in stability.fields.items() if drift.drifted]
    for name, drift in sorted(drifted, key=lambda item: -(item[1].psi or 0)):
        found.append(
            Alert(kind="field_drift", subject=name, text=f"{name} {_describe_drift(drift)}")
        )
    if unreadable:
        text = f"The log has damaged decisions, which these figures leave out: {unreadable:,}."
        found.append(Alert(kind="damage", text=text))
    return found


def _describe_drift(drift: Drift) -> str:
    grown = max(drift.bins, key=lambda bin: (bin.actual > bin.expected, bin.psi))
    who = f"with {_BIN_WORDS[grown.label]}" if grown.label in _BIN_WORDS else f"in '{grown.label}'"
    return (
        f"has drifted (PSI {drift.psi:.2f}). The share of applicants {who} rose from "
        f"{grown.expected:.0%} in validation to {grown.actual:.0%}."
    )


def _performance_alerts(performance: Performance) -> list[Alert]:
    found = []
    if performance.auc_fell and performance.baseline:
        found.append(
            Alert(kind="ranking", text=_describe_auc_fall(performance, performance.baseline.auc))
        )
    if performance.underestimated or performance.overestimated:
        found.append(
            Alert(kind="calibration", text=f"Loans {describe_miscalibration(performance)}")
        )
    for grade in performance.grades:
        if grade.underestimated or grade.overestimated:
            band = GradeBand(grade.grade, grade.min_pd, grade.max_pd)
            text = f"Loans of grade {band.label} {describe_miscalibration(grade)}"
            found.append(Alert(kind="calibration", subject=grade.grade, text=text))
    return found


def _describe_auc_fall(performance: Performance, baseline: float) -> str:
    if performance.tied:
        return (
            f"The model does not rank these loans: AUC is {performance.auc:.3f} on "
            f"{performance.outcomes:,} outcomes, since all or nearly all got the same PD."
        )
    return (
        f"The model ranks loans worse than it did: AUC is {performance.auc:.3f} on "
        f"{performance.outcomes:,} outcomes, against {baseline:.3f} on validation rows "
        "with the same PDs."
    )


def describe_miscalibration(test: Backtest) -> str:
    return (
        f"default {'more' if test.underestimated else 'less'} often than predicted: "
        f"{test.default_rate:.1%} of {test.outcomes:,}, against {test.mean_pd:.1%}."
    )
