"""A model's dated loans by month or quarter of booking, whichever version decided them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Literal

import sqlalchemy as sa
from pydantic import Field

from riskplane.app.common.errors import NotFound
from riskplane.app.common.text import Label
from riskplane.app.monitoring.answers import Alert
from riskplane.app.monitoring.cohorts import StoredCohort, read_cohorts
from riskplane.app.monitoring.scope import Period
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import list_versions
from riskplane.models.evaluation.results import Result
from riskplane.models.evaluation.vintages import Curve, pooled_rates, running_high
from riskplane.models.wording import listed


class WhichVintages(Period):
    by: Literal["month", "quarter"] = "month"
    grade: Label | None = Field(None, description="Only the loans that were given this grade.")


class Vintage(Result):
    cohort: str = Field(description="Such as 2025-01, or 2025-Q1.")
    loans: int
    cumulative_default_rate: list[float | None] = Field(
        description="At month 1, 2 and so on. Null until the cohort has reached that age."
    )


class GradeVintage(Result):
    grade: str
    loans: int
    cumulative_default_rate: list[float | None] = Field(
        description="Each month's step is that of the cohorts that have reached it."
    )


class Vintages(Result):
    model: str
    by: Literal["month", "quarter"]
    grade: str | None
    observed_until: date | None
    vintages: list[Vintage] = Field(description="Oldest first.")
    grades: list[GradeVintage] = Field(description="Best first, over all of these cohorts.")
    alerts: list[Alert]


def vintages(connection: sa.Connection, model: str, which: WhichVintages) -> Vintages:
    """The cohorts that `which` leaves out still count as the earlier ones of an alert."""
    stored = read_cohorts(connection, model)
    grades = _best_first(connection, model, {name for one in stored for name in one.counts.loans})
    if which.grade is not None and which.grade not in grades:
        others = f"They have {listed(grades)}." if grades else "The model has no dated loans."
        raise NotFound(f"No dated loan has the grade {which.grade!r}. {others}")
    first, last = which.first_day or date.min, which.last_day or date.max
    asked_for = {_name(one.cohort, which.by) for one in stored if first <= one.cohort <= last}
    chosen = [one.counts for one in stored if _name(one.cohort, which.by) in asked_for]
    curves = _curves(stored, which.by, which.grade)
    shown = {name: curve for name, curve in curves.items() if name in asked_for}
    by_grade = {grade: [one.curve(grade) for one in chosen] for grade in grades}
    months = max((len(one.curve().defaults) for one in chosen), default=0)

    def padded(rates: Sequence[float]) -> list[float | None]:
        return [*rates, *[None] * (months - len(rates))]

    return Vintages(
        model=model,
        by=which.by,
        grade=which.grade,
        observed_until=max((one.observed_until for one in chosen), default=None),
        vintages=[
            Vintage(
                cohort=name,
                loans=curve.loans,
                cumulative_default_rate=padded(curve.rates.tolist()),
            )
            for name, curve in shown.items()
        ],
        grades=[
            GradeVintage(
                grade=grade, loans=loans, cumulative_default_rate=padded(pooled_rates(own).tolist())
            )
            for grade, own in by_grade.items()
            if (loans := sum(curve.loans for curve in own))
        ],
        alerts=[one for one in _alerts(curves, which.grade) if one.subject in shown],
    )


def latest_alerts(stored: Sequence[StoredCohort], months: int = 12) -> list[Alert]:
    curves = _curves(stored, "month", None)
    return [alert for alert in _alerts(curves, None) if alert.subject in list(curves)[-months:]]


def _name(month: date, by: str) -> str:
    return f"{month:%Y-%m}" if by == "month" else f"{month.year}-Q{(month.month + 2) // 3}"


def _curves(stored: Sequence[StoredCohort], by: str, grade: str | None) -> dict[str, Curve]:
    months = defaultdict(list)
    for one in stored:
        if (curve := one.counts.curve(grade)).loans:
            months[_name(one.cohort, by)].append(curve)
    return {name: Curve.total(curves) for name, curves in months.items()}


def _alerts(curves: dict[str, Curve], grade: str | None) -> list[Alert]:
    """Newest first."""
    names, of_grade = list(curves), "" if grade is None else f" of grade {grade}"
    return [
        Alert(
            kind="vintage",
            subject=(name := names[one.position]),
            text=f"Loans{of_grade} booked in {name} are going bad faster than earlier ones: "
            f"{one.rate:.1%} of {curves[name].loans:,} by month {one.month}, "
            f"against {one.earlier_rate:.1%}.",
        )
        for one in reversed(running_high(list(curves.values())))
    ]


def _best_first(connection: sa.Connection, model: str, given: set[str]) -> list[str]:
    ratings = (one.metrics.grades or () for one in reversed(list_versions(connection, model)))
    scale = [grade.name for grade in get_policy(connection, model).policy.grades]
    known = dict.fromkeys([*(name for own in ratings for name in own), *scale, *sorted(given)])
    return [name for name in known if name in given]
