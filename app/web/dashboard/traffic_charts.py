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

    def chart(title: str, figure: str, mark: Mark, least: Point, unit: str = "") -> Chart:
        """The y axis spans at least `least`, so that a small change does not fill it."""
        drawn = points(figure)
        y = Axis.covering("", (*least, *(height for _, height in drawn)), unit)
        return Chart(title, x, y, [Series(title, drawn, mark=mark)])

    line: Mark = "dotted_line" if len(days) <= _MOST_DOTS else "line"
    score = days[0].mean_score or 0
    charts = {
        "decisions": chart("Decisions a day", "decisions", "columns", (0, 5)),
        "approval_rate": chart("Approval rate", "approval_rate", line, (0, 0.05), "%"),
        "mean_score": chart("Mean score", "mean_score", line, (score - 5, score + 5)),
    }
    return {figure: one for figure, one in charts.items() if one.series[0].points}
