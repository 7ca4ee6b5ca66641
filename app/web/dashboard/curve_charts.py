"""Charts of curves over a loan's life, and of a forecast."""

from collections.abc import Mapping, Sequence

from riskplane.app.web.dashboard.charts import Axis, Chart, Point, Series
from riskplane.app.workbench.forecast import Forecast
from riskplane.models.lifetime.comparison import Comparison


def from_booking(curve: Sequence[float | None]) -> list[Point]:
    points = [(float(month), rate) for month, rate in enumerate(curve, 1) if rate is not None]
    return points and [(0, 0), *points]


def against_expected(
    title: str, curves: Mapping[str, tuple[Sequence[float | None], Sequence[float]]]
) -> Chart:
    """Draw each observed curve as a line, and its expected one dashed in the same colour."""
    series = []
    for tone, (label, (observed, expected)) in enumerate(curves.items()):
        series.append(Series(label, from_booking(observed), tone))
        series.append(Series("", from_booking(expected), tone, "dashed_line"))
    ages, rates = zip(*(point for one in series for point in one.points), strict=True)
    x, y = Axis.covering("Months since booking", (*ages, 5)), Axis.covering("", rates, "%")
    return Chart(title, x, y, series)


def comparison_charts(comparison: Comparison) -> list[Chart]:
    by_grade, by_term = comparison.by_grade, comparison.by_term
    defaults = (
        {one.label: (one.observed_default, one.expected_default) for one in groups}
        for groups in (by_grade, by_term)
    )
    prepayments = {c.label: (c.observed_prepayment, c.expected_prepayment) for c in by_term}
    titles = "Default, by grade", "Default, by term", "Prepayment, by term"
    return list(map(against_expected, titles, (*defaults, prepayments)))


def loss_chart(forecast: Forecast) -> Chart:
    points = [(one.month, one.loss) for one in forecast.by_month]
    # The axis has room for labels of five digits.
    highest = max(loss for _, loss in points)
    unit, size = next(
        (one for one in (("Millions", 1e6), ("Thousands", 1e3)) if highest >= 10 * one[1]), ("", 1)
    )
    points = [(month, loss / size) for month, loss in points]
    x = Axis.covering("Months from now", (0, max(len(points), 5)))
    y = Axis.covering(unit, (0, highest / size))
    return Chart("Loss in each month", x, y, [Series("Loss", points, mark="columns")])
