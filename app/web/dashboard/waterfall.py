"""A score as steps: from the base score, through each field's points, to the applicant's own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from riskplane.app.web.dashboard.charts import Axis

_MOST_STEPS = 12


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
    axis: Axis

    @classmethod
    def of(cls, base: float, contributions: Mapping[str, float]) -> Self:
        """The costliest field comes first. Those that could be reasons are never folded away."""
        by_points = sorted(contributions, key=contributions.__getitem__)
        principal = {name for name in by_points[: _MOST_STEPS // 2] if contributions[name] < 0}
        ranked = sorted(
            by_points, key=lambda name: (name not in principal, -abs(contributions[name]))
        )
        rest = ranked[_MOST_STEPS:]
        groups = [[name] for name in sorted(ranked[:_MOST_STEPS], key=contributions.__getitem__)]
        steps, score = [], base
        for fields in [*groups, rest] if rest else groups:
            steps.append(Step(fields, score, score + sum(contributions[name] for name in fields)))
            score = steps[-1].end
        return cls(base, steps, Axis.covering("Score", [base, *(step.end for step in steps)]))
