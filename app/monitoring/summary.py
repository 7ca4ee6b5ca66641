"""What monitoring knows about a set of decisions.

Every figure is a whole number, so summaries add and subtract exactly, in any order.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from riskplane.app.db.tables import Row
from riskplane.app.monitoring.sketch import Sketch
from riskplane.models.arrays import Integers

Figures = Counter[str]
"""Sums by name; `tally` says what each is. One that is absent is 0."""

SCALE = 10**9
"""Sums of probabilities are kept in billionths."""


@dataclass(frozen=True)
class Summary:
    bins: Integers
    """As `Reference.count` gives them."""
    grades: dict[str, Figures] = field(default_factory=dict)
    challengers: dict[str, Figures] = field(default_factory=dict)
    sketches: dict[str, Sketch] = field(default_factory=dict)

    @property
    def totals(self) -> Figures:
        return add_figures(self.grades.values())

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        sketches = {
            name: Sketch.total(same) for name, same in _by_name(p.sketches for p in parts).items()
        }
        return cls(
            np.sum([part.bins for part in parts], axis=0),
            _add_groups(part.grades for part in parts),
            _add_groups(part.challengers for part in parts),
            {name: sketch for name, sketch in sketches.items() if len(sketch.keys)},
        )

    def __neg__(self) -> Self:
        sketches = {name: -sketch for name, sketch in self.sketches.items()}
        return type(self)(-self.bins, _negated(self.grades), _negated(self.challengers), sketches)

    def to_columns(self) -> dict[str, Any]:
        cells = [array for s in self.sketches.values() for array in (s.keys, s.counts)]
        layout = [(name, len(s.keys), s.dropped_bits) for name, s in self.sketches.items()]
        return {
            "totals": self.totals,
            "details": {"grades": self.grades, "challengers": self.challengers, "sketches": layout},
            "arrays": np.concatenate([*cells, self.bins], dtype="<i8").tobytes(),
        }

    @classmethod
    def from_row(cls, row: Row) -> Self:
        rest, sketches = np.frombuffer(row.arrays, dtype="<i8"), {}
        for name, cells, dropped_bits in row.details["sketches"]:
            sketches[name] = Sketch(rest[:cells], rest[cells : 2 * cells], dropped_bits)
            rest = rest[2 * cells :]
        grades, challengers = (
            {name: Counter(figures) for name, figures in row.details[group].items()}
            for group in ("grades", "challengers")
        )
        return cls(rest, grades, challengers, sketches)


def add_figures(parts: Iterable[Mapping[str, int]]) -> Figures:
    total: Figures = Counter()
    for part in parts:
        total.update(part)  # unlike +, this keeps negative sums
    return total


def _add_groups(parts: Iterable[Mapping[str, Figures]]) -> dict[str, Figures]:
    groups = {name: add_figures(same) for name, same in _by_name(parts).items()}
    return {name: figures for name, figures in groups.items() if figures["decisions"]}


def _negated(groups: Mapping[str, Figures]) -> dict[str, Figures]:
    return {name: Counter({k: -v for k, v in figures.items()}) for name, figures in groups.items()}


def _by_name(parts: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    gathered = defaultdict(list)
    for part in parts:
        for name, value in part.items():
            gathered[name].append(value)
    return gathered
