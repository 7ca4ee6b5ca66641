"""A model's dated loans by month or quarter of booking, whichever version decided them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal

import numpy as np
import sqlalchemy as sa
from pydantic import Field

from riskplane.app.common.errors import NotFound
from riskplane.app.common.request_values import Label
from riskplane.app.loans.cohorts import NOT_SCORED, StoredCohort, read_cohorts
from riskplane.app.monitoring.answers import Alert, Graded
from riskplane.app.monitoring.expected_curves import expected_curves
from riskplane.app.monitoring.window import Period
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_model, list_versions
from riskplane.models.arrays import Floats
from riskplane.models.evaluation.vintages import Curve, pooled_rates, running_high
from riskplane.models.metrics.results import Result
from riskplane.models.outputs import DEFAULT
from riskplane.models.outputs.base import GradeBand
from riskplane.models.wording import listed


class WhichVintages(Period):
    by: Literal["month", "quarter"] = "month"
    grade: Label | None = Field(
        None, description="Only the loans of this `label`. A name alone has its latest meaning."
    )


class Vintage(Result):
    cohort: str = Field(description="Such as 2025-01, or 2025-Q1.")
    loans: int
    cumulative_default_rate: list[float | None] = Field(
        description="At month 1, 2 and so on. Null until the cohort has reached that age."
    )
    expected_default_rate: list[float] | None = Field(
        description="The same, by the curves of the versions that decided. Null if they have none."
    )


class GradeVintage(Graded):
    label: str = Field(description="The name, with its PDs if any name has stood for several.")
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
    given = {GradeBand.from_key(key) for one in stored for key in one.everyone.loans}
    newest_first = _newest_first(connection, model, given)
    is_mixed = len({band.grade for band in given}) < len(given)
    # A rating's grades have no PDs, so they keep their order.
    best_first = sorted(newest_first, key=lambda band: (band.max_pd or 0, -(band.min_pd or 0)))
    best_first.sort(key=NOT_SCORED.__eq__)
    labels = {band: band.label if is_mixed else band.grade for band in best_first}
    wanted = None if which.grade is None else _find(which.grade, newest_first, labels)
    label = labels[wanted] if wanted else None
    first, last = which.first_day or date.min, which.last_day or date.max
    asked_for = {cohort_name(one.cohort, which.by) for one in stored if first <= one.cohort <= last}
    chosen = [one.everyone for one in stored if cohort_name(one.cohort, which.by) in asked_for]
    curves = _curves(stored, which.by, wanted)
    shown = {name: curve for name, curve in curves.items() if name in asked_for}
    by_grade = {band: [one.curve(band.key) for one in chosen] for band in labels}
    months = max((len(one.curve().defaults) for one in chosen), default=0)

    def padded(rates: Floats) -> list[float | None]:
        return [*rates.tolist(), *[None] * (months - len(rates))]

    own = [one for one in stored if cohort_name(one.cohort, which.by) in shown]
    expected = _expected(connection, model, own, which.by, wanted, months)
    return Vintages(
        model=model,
        by=which.by,
        grade=label,
        observed_until=max((one.observed_until for one in chosen), default=None),
        vintages=[
            Vintage(
                cohort=name,
                loans=curve.loans,
                cumulative_default_rate=padded(curve.rates),
                expected_default_rate=expected.get(name),
            )
            for name, curve in shown.items()
        ],
        grades=[
            GradeVintage(
                **band._asdict(),
                label=labels[band],
                loans=loans,
                cumulative_default_rate=padded(pooled_rates(own)),
            )
            for band, own in by_grade.items()
            if (loans := sum(curve.loans for curve in own))
        ],
        alerts=[one for one in _alerts(curves, label) if one.subject in shown],
    )


def latest_alerts(stored: Sequence[StoredCohort], months: int = 12) -> list[Alert]:
    curves = _curves(stored, "month", None)
    return [alert for alert in _alerts(curves, None) if alert.subject in list(curves)[-months:]]


def cohort_name(month: date, by: str) -> str:
    return f"{month:%Y-%m}" if by == "month" else f"{month.year}-Q{(month.month + 2) // 3}"


def _curves(stored: Sequence[StoredCohort], by: str, band: GradeBand | None) -> dict[str, Curve]:
    months = defaultdict(list)
    for one in stored:
        if (curve := one.everyone.curve(band.key if band else None)).loans:
            months[cohort_name(one.cohort, by)].append(curve)
    return {name: Curve.total(curves) for name, curves in months.items()}


def _expected(
    connection: sa.Connection,
    model: str,
    cohorts: Sequence[StoredCohort],
    by: str,
    band: GradeBand | None,
    months: int,
) -> dict[str, list[float]]:
    curves = expected_curves(connection, model, cohorts, band)
    parts: defaultdict[str, dict[date, int]] = defaultdict(dict)
    for one in cohorts:
        if loans := one.everyone.curve(band.key if band else None).loans:
            parts[cohort_name(one.cohort, by)][one.cohort] = loans
    return {
        name: np.average([curves[month][:months] for month in own], 0, [*own.values()]).tolist()
        for name, own in parts.items()
        if own.keys() <= curves.keys()
    }


def _alerts(curves: dict[str, Curve], grade: str | None) -> list[Alert]:
    """Return an alert for each cohort that goes bad faster than earlier ones, newest first."""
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


def _newest_first(connection: sa.Connection, model: str, given: set[GradeBand]) -> list[GradeBand]:
    """Order the grades by the last scale that had them, and within a scale from the best."""
    ratings = (one.output.grades for one in reversed(list_versions(connection, model)))
    known = [GradeBand(name) for own in ratings for name in own]
    number = get_model(connection, model).policy_version
    while number and not given <= set(known):
        known += DEFAULT.grade_bands(get_policy(connection, model, number).policy)
        number -= 1
    others = sorted(given - set(known), key=lambda band: band.grade)
    return [band for band in dict.fromkeys(known + others) if band in given]


def _find(
    asked: str, newest_first: Sequence[GradeBand], labels: Mapping[GradeBand, str]
) -> GradeBand:
    by_label = (band for band in newest_first if band.label == asked)
    by_name = (band for band in newest_first if band.grade == asked)
    if found := next(by_label, None) or next(by_name, None):
        return found
    others = f"They have {listed(labels.values())}." if labels else "The model has no dated loans."
    raise NotFound(f"No dated loan has the grade {asked!r}. {others}")
