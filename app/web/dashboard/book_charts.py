"""Charts of vintages, and of rules' hit rates month by month."""

from collections.abc import Sequence
from datetime import date

from riskplane.app.monitoring.segments import RuleHits
from riskplane.app.monitoring.vintages import Vintages
from riskplane.app.web.dashboard.charts import Axis, Chart, Point, Series

_MOST_COLOURS = 6
_MOST_GREY_LINES = 60
_MOST_RULES = 7


def vintage_charts(book: Vintages) -> dict[str, Chart]:
    """The newest cohorts, and any with an alert, stand out from the rest."""
    curves = {one.cohort: _curve(one.cumulative_default_rate) for one in reversed(book.vintages)}
    curves = {cohort: points for cohort, points in curves.items() if points}
    if not curves:
        return {}
    alerted = [alert.subject for alert in book.alerts]
    ranked = sorted(curves, key=lambda cohort: cohort not in alerted)
    coloured, grey = sorted(ranked[:_MOST_COLOURS], reverse=True), ranked[_MOST_COLOURS:]
    cohorts = [
        Series(name + " (alert)" * (name in alerted), curves[name], at, "dotted_line")
        for at, name in enumerate(coloured)
    ]
    cohorts += [
        Series("" if at else "Other cohorts", curves[name], "muted")
        for at, name in enumerate(grey[:_MOST_GREY_LINES])
    ]
    grades = [
        Series(one.label, _curve(one.cumulative_default_rate), at)
        for at, one in enumerate(book.grades)
    ]
    return {
        "cohorts": _by_age(f"By {book.by} of booking", cohorts),
        "grades": _by_age("By grade", grades),
    }


def hit_rate_chart(hits: RuleHits) -> Chart | None:
    """Of the rules that fired most. None unless there are two months to compare."""
    series = [
        Series(
            rule.code,
            [(_first_day(m.month).toordinal(), m.hit_rate) for m in rule.months],
            at,
            "dotted_line",
        )
        for at, rule in enumerate(hits.rules[:_MOST_RULES])
    ]
    months = sorted({_first_day(one.month) for rule in hits.rules for one in rule.months})
    if len(months) < 2:
        return None
    rates = [rate for one in series for _, rate in one.points]
    title = "Hit rate by month" if len(series) > 1 else f"Hit rate of {series[0].label} by month"
    return Chart(title, Axis.of_months(months), Axis.covering("", [0, *rates], "%"), series)


def _first_day(month: str) -> date:
    return date.fromisoformat(f"{month}-01")


def _curve(rates: Sequence[float | None]) -> list[Point]:
    points = [(float(month), rate) for month, rate in enumerate(rates, 1) if rate is not None]
    return points and [(0, 0), *points]


def _by_age(title: str, series: Sequence[Series]) -> Chart:
    points = [point for one in series for point in one.points]
    x = Axis.covering("Months since booking", [0, 5, *(month for month, _ in points)])
    y = Axis.covering("Defaulted so far", [0, *(rate for _, rate in points)], "%")
    return Chart(title, x, y, series)
