"""The geometry of charts and of a score's waterfall, which `parts/charts.html` draws as SVG.

Places are percentages of the plot, so a chart fits any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Self

from riskplane.app.decisions.answers import Answer
from riskplane.app.web.dashboard import formats
from riskplane.models.deciding.reasons import MOST_REASONS

Point = tuple[float, float]
Mark = Literal["line", "dotted_line", "dashed_line", "area", "columns", "guide"]
_MOST_STEPS = 5  # more labels than this collide on a phone
_MOST_FIELDS = 12


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def covering(cls, title: str, values: Iterable[float], unit: str = "") -> Self:
        """Return an axis between round numbers. With the unit `%`, the values are fractions."""
        values = list(values) or [0]
        low, high = min(values), max(values)
        if high - low < 1e-9:
            high = low + (0.01 if unit == "%" else 1)
        step = _round_step((high - low) / _MOST_STEPS)
        # Round first, or 0.6 / 0.2 would add an empty step.
        first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
        write: Callable[[float, int], str] = formats.percent if unit == "%" else formats.number
        decimals = max(0, -math.floor(math.log10(step * (100 if unit == "%" else 1)) + 1e-9))
        ticks = {n * step: write(n * step, decimals) for n in range(first, last + 1)}
        return cls(title, first * step, last * step, ticks)

    @classmethod
    def of_days(cls, days: Sequence[date]) -> Self:
        """Return an axis of the days' ordinals, with room for a column at each end."""
        first, last = days[0].toordinal(), days[-1].toordinal()
        step = math.ceil((last - first + 1) / _MOST_STEPS)
        shown = map(date.fromordinal, range(first, last + 1, step))
        pattern = "{0.day} {0:%b}" if last - first < 330 else "{0:%b '%y}"
        ticks = {float(day.toordinal()): pattern.format(day) for day in shown}
        return cls("", first - 0.5, last + 0.5, ticks)

    @classmethod
    def of_months(cls, months: Sequence[date]) -> Self:
        """Return an axis of months, each of which is given as its first day."""
        shown = months[:: math.ceil(len(months) / _MOST_STEPS)]
        ticks = {float(month.toordinal()): f"{month:%b '%y}" for month in shown}
        return cls("", months[0].toordinal(), months[-1].toordinal(), ticks)

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Series:
    label: str
    points: Sequence[Point]
    tone: int | str = 0
    """A colour: a position in the palette, or the name of a meaning such as `bad`."""
    mark: Mark = "line"


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    def places(self, series: Series) -> list[Point]:
        """Return the points as percentages of the plot. SVG measures y from the top."""
        return [(self.x.place(x), round(100 - self.y.place(y), 2)) for x, y in series.points]

    @property
    def column_width(self) -> float:
        """Columns stand one unit of x apart."""
        return min(70 / (self.x.high - self.x.low), 12)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * 0.999)


@dataclass(frozen=True)
class Step:
    fields: list[str]
    """One field, or all the smallest together."""
    start: float
    end: float


@dataclass(frozen=True)
class Waterfall:
    base: float
    steps: list[Step]
    values: Mapping[str, Any]
    """The applicant's values, by field."""

    @classmethod
    def of(cls, answer: Answer, values: Mapping[str, Any]) -> Self:
        """The costliest field comes first. Those that could be reasons are never folded away."""
        base, points = answer["base_score"], answer["contributions"]
        by_points = sorted(points, key=points.__getitem__)
        reasons = {name for name in by_points[:MOST_REASONS] if points[name] < 0}
        ranked = sorted(points, key=lambda name: (name not in reasons, -abs(points[name])))
        rest = ranked[_MOST_FIELDS:]
        groups = [[name] for name in sorted(ranked[:_MOST_FIELDS], key=points.__getitem__)]
        steps, score = [], base
        for fields in [*groups, rest] if rest else groups:
            steps.append(Step(fields, score, score + sum(points[name] for name in fields)))
            score = steps[-1].end
        return cls(base, steps, values)

    def place(self, score: float) -> float:
        """Return a score as a percentage of the width, which spans at least one point."""
        passed = [self.base, *(step.end for step in self.steps)]
        return round(100 * (score - min(passed)) / max(max(passed) - min(passed), 1), 2)
