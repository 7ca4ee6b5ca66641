"""Charts of a version's decisions, day by day."""

from collections.abc import Sequence

from riskplane.app.monitoring.answers import Day
from riskplane.app.web.dashboard.charts import Axis, Chart, Mark, Point, Series

_MOST_DOTS = 45


def traffic_charts(days: Sequence[Day]) -> dict[str, Chart]:
    """By the figure that each draws. A rating model has no approval rate."""
    if not days:
        return {}
    x = Axis.of_days([day.day for day in days])

    def points(figure: str) -> list[Point]:
        heights = ((day.day.toordinal(), getattr(day, figure)) for day in days)
        return [(when, height) for when, height in heights if height is not None]

    def line(title: str, figure: str, unit: str = "") -> Chart:
        drawn = points(figure)
        y = Axis.covering("", (height for _, height in drawn), unit)
        mark: Mark = "dotted_line" if len(drawn) <= _MOST_DOTS else "line"
        return Chart(title, x, y, [Series(title, drawn, mark=mark)])

    counts = Series("Decisions", points("decisions"), mark="columns")
    y = Axis.covering("", (0, 5, *(day.decisions for day in days)))  # 5 keeps the ticks whole
    charts = {
        "decisions": Chart("Decisions a day", x, y, [counts]),
        "approval_rate": line("Approval rate", "approval_rate", "%"),
        "mean_score": line("Mean score", "mean_score"),
    }
    return {figure: chart for figure, chart in charts.items() if chart.series[0].points}
