"""A score as steps: from the base score, through each field's points, to the applicant's own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from riskplane.app.decisions.answers import Answer
from riskplane.models.deciding.reasons import MOST_REASONS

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
    values: Mapping[str, Any]
    """The applicant's, by field."""

    @classmethod
    def of(cls, answer: Answer, values: Mapping[str, Any]) -> Self:
        """The costliest field comes first. Those that could be reasons are never folded away."""
        base, points = answer["base_score"], answer["contributions"]
        by_points = sorted(points, key=points.__getitem__)
        reasons = {name for name in by_points[:MOST_REASONS] if points[name] < 0}
        ranked = sorted(points, key=lambda name: (name not in reasons, -abs(points[name])))
        rest = ranked[_MOST_STEPS:]
        groups = [[name] for name in sorted(ranked[:_MOST_STEPS], key=points.__getitem__)]
        steps, score = [], base
        for fields in [*groups, rest] if rest else groups:
            steps.append(Step(fields, score, score + sum(points[name] for name in fields)))
            score = steps[-1].end
        return cls(base, steps, values)

    def place(self, score: float) -> float:
        """As a percentage of the drawing's width, which spans at least one point."""
        passed = [self.base, *(step.end for step in self.steps)]
        return round(100 * (score - min(passed)) / max(max(passed) - min(passed), 1), 2)
