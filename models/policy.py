"""How a probability of default becomes a score, a grade and a decision."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from operator import not_
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from riskplane.models.arrays import Floats, Integers

Decision = Literal["approve", "refer", "decline"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)
APPROVE, REFER, DECLINE = range(len(DECISIONS))
"""Positions in `DECISIONS`, from the best outcome to the worst."""


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):  # `true` would be a cut-off of 1, which approves everyone
        raise ValueError("must be a number")
    return value


Number = Annotated[float, BeforeValidator(_not_a_boolean)]
Probability = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_boolean)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class PointsScale(_Settings):
    """score = offset + factor ln((1 - PD) / PD), so a higher score is always safer."""

    base_score: Number = Field(600, ge=-1e6, le=1e6, title="Base score")
    base_odds: Number = Field(50, ge=1e-6, le=1e6, title="Good loans per default at that score")
    points_to_double_odds: Number = Field(20, ge=0.01, le=1e4, title="Points to double the odds")

    @cached_property
    def factor(self) -> float:
        return self.points_to_double_odds / math.log(2)

    @cached_property
    def offset(self) -> float:
        return self.base_score - self.factor * math.log(self.base_odds)

    def score(self, log_odds_of_default: float) -> float:
        return self.offset - self.factor * log_odds_of_default


class Grade(_Settings):
    name: str = Field(min_length=1, max_length=40, pattern=r"^[^\x00-\x1f]+$")
    max_pd: Probability


class Wording(_Settings):
    """An analyst's own code and sentence. What is left out keeps its default."""

    code: str | None = Field(None, min_length=1, max_length=40, title="Code")
    text: str | None = Field(None, min_length=1, max_length=300, title="Sentence")


class ReasonWording(Wording):
    """One field's. Its own code and sentence are never used for null or for a special code."""

    when_missing: Wording | None = Field(None, description="For null.", exclude_if=not_)
    when_value: dict[Annotated[str, Field(max_length=1_000)], Wording] = Field(
        {}, description="By special code, number or category.", max_length=1_000, exclude_if=not_
    )

    def cases(self) -> Iterator[tuple[str, Wording]]:
        """Each wording, after words that say when it is used."""
        yield "", self
        if self.when_missing:
            yield " when missing", self.when_missing
        for value, wording in self.when_value.items():
            yield f" when {value!r}", wording


_DEFAULT_GRADES = tuple(
    Grade(name=name, max_pd=max_pd)
    for name, max_pd in zip("ABCDEFG", (0.02, 0.05, 0.10, 0.17, 0.30, 0.50, 1.0), strict=True)
)


class Policy(_Settings):
    """Each setting is declared here alone. The API's change body and the form follow from it."""

    scale: PointsScale = Field(PointsScale(), title="Points scale")
    grades: tuple[Grade, ...] = Field(_DEFAULT_GRADES, min_length=1, max_length=50, title="Grades")
    cost_ratio: Number = Field(
        5,
        gt=0,
        le=1e6,
        title="Cost ratio",
        description="What a default costs, in earnings of one good loan.",
    )
    approve_max_pd: Probability | None = Field(
        None,
        title="Approve up to a PD of",
        description="Those between the cut-offs are referred. Not set: no refer band.",
    )
    decline_above_pd: Probability | None = Field(
        None,
        title="Decline above a PD of",
        description="Not set: where a loan breaks even, at 1 / (1 + the cost ratio).",
    )
    reasons: dict[str, ReasonWording] = Field({}, description="Wording, by field.")

    @cached_property
    def decline_cutoff(self) -> float:
        if self.decline_above_pd is not None:
            return self.decline_above_pd
        # A loan breaks even where PD * cost_ratio = 1 - PD.
        return 1 / (1 + self.cost_ratio)

    @cached_property
    def approve_cutoff(self) -> float:
        return self.decline_cutoff if self.approve_max_pd is None else self.approve_max_pd

    @cached_property
    def _grade_limits(self) -> list[float]:
        return [grade.max_pd for grade in self.grades]

    def grade_each(self, pds: Floats) -> Integers:
        """Positions in `grades`."""
        return np.searchsorted(self._grade_limits, pds)

    def decide_each(self, pds: Floats) -> Integers:
        """Positions in `DECISIONS`. A PD that equals a cut-off gets the better outcome."""
        return np.searchsorted([self.approve_cutoff, self.decline_cutoff], pds)

    def grade(self, pd: float) -> str:
        return self.grades[self.grade_each(np.array([pd]))[0]].name

    def decide(self, pd: float) -> Decision:
        return DECISIONS[self.decide_each(np.array([pd]))[0]]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.approve_cutoff > self.decline_cutoff:
            raise ValueError(
                f"`approve_max_pd` is above the decline cut-off: "
                f"{self.approve_cutoff * 100:g}% against {self.decline_cutoff * 100:g}%"
            )
        limits = self._grade_limits
        if limits[-1] != 1 or any(better >= worse for better, worse in pairwise(limits)):
            raise ValueError("`grades` must have rising `max_pd` values, the last of them 100%")
        if len({grade.name for grade in self.grades}) < len(self.grades):
            raise ValueError("`grades` must have different names")
        return self
