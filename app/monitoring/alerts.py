"""Findings in plain words, the gravest first."""

from riskplane.app.monitoring.answers import Alert, Backtest, Performance
from riskplane.models.evaluation.stability import Drift, Stability

_BIN_WORDS = {
    "(missing)": "a null",
    "(unseen)": "a category that training never saw",
    "(other)": "one of the rarer categories",
}


def alerts(stability: Stability, performance: Performance | None) -> list[Alert]:
    found = [] if performance is None else _performance_alerts(performance)
    if stability.score.drifted:
        found.append(Alert(kind="score_drift", text=f"The score {_movement(stability.score)}"))
    drifted = [(name, drift) for name, drift in stability.fields.items() if drift.drifted]
    for name, drift in sorted(drifted, key=lambda item: -(item[1].psi or 0)):
        found.append(Alert(kind="field_drift", subject=name, text=f"{name} {_movement(drift)}"))
    return found


def _movement(drift: Drift) -> str:
    grown = max(drift.bins, key=lambda bin: (bin.actual > bin.expected, bin.psi))
    who = f"with {_BIN_WORDS[grown.label]}" if grown.label in _BIN_WORDS else f"in '{grown.label}'"
    return (
        f"has drifted (PSI {drift.psi:.2f}). The share of applicants {who} rose from "
        f"{grown.expected:.0%} in validation to {grown.actual:.0%}."
    )


def _performance_alerts(performance: Performance) -> list[Alert]:
    found = []
    if performance.auc_fell and performance.baseline:
        text = (
            f"The model ranks loans worse than it did: AUC is {performance.auc:.3f} on "
            f"{performance.outcomes:,} outcomes, against {performance.baseline.auc:.3f} "
            "in validation."
        )
        found.append(Alert(kind="ranking", text=text))
    if performance.underestimated:
        found.append(Alert(kind="calibration", text=f"Loans {_excess(performance)}"))
    for grade in performance.grades:
        if grade.underestimated:
            text = f"Loans of grade {grade.grade} {_excess(grade)}"
            found.append(Alert(kind="calibration", subject=grade.grade, text=text))
    return found


def _excess(test: Backtest) -> str:
    return (
        f"default more often than predicted: {test.default_rate:.1%} of {test.outcomes:,}, "
        f"against {test.mean_pd:.1%}."
    )
