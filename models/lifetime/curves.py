"""Monthly hazards of default and of prepayment that pass through a model's own PD.

With z = ln(-ln(1 - PD)), a window of W months, and the tables b and p by term and age:

    default hazard, ages 1 to W:   1 - exp(-b m)         m makes the curve reach the PD at W
    default hazard, later ages:    1 - exp(-b exp(s z))
    prepayment hazard:             p

Default hazards rise with the PD and prepayment does not move, so lifetime PD keeps the shapes.
"""

import math
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled

LONGEST_TERM = 600
_LEAST_PD = 1e-15
_Term = Annotated[int, Field(ge=1, le=LONGEST_TERM)]


class TermGroup(BaseModel, frozen=True, allow_inf_nan=False):
    """Terms that share their tables. A table starts at age 1, and its last value goes on."""

    terms: tuple[_Term, ...] = Field(min_length=1)
    seen_months: int
    """Enough loans were watched to this age. Later months are extrapolated."""
    default: tuple[Annotated[float, Field(ge=0, le=1e12)], ...] = Field(min_length=1)
    prepayment: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(min_length=1)

    @property
    def label(self) -> str:
        span = " to ".join(map(str, dict.fromkeys((self.terms[0], self.terms[-1]))))
        return "1 month" if span == "1" else f"{span} months"


class Tables(NamedTuple):
    """`Curves` in the form that compiled code takes."""

    window: int
    slope: float
    group_of_term: Integers
    default: Floats
    prepayment: Floats


class Curves(BaseModel, frozen=True, allow_inf_nan=False):
    window_months: _Term
    term_column: str
    slope: float = Field(ge=0, le=10)
    groups: tuple[TermGroup, ...] = Field(min_length=1)
    """The shortest terms come first."""

    def __eq__(self, other: object) -> bool:
        """Pydantic's own would also compare the cached arrays, which raises an error."""
        return isinstance(other, Curves) and self.model_dump() == other.model_dump()

    @cached_property
    def tables(self) -> Tables:
        def padded(tables: list[tuple[float, ...]]) -> Floats:
            return np.array(
                [np.pad(one, (0, LONGEST_TERM), "edge")[:LONGEST_TERM] for one in tables]
            )

        # A term that was never seen takes the tables of the next longer one, which cover its ages.
        longest = [group.terms[-1] for group in self.groups]
        group_of_term = np.searchsorted(longest, np.arange(LONGEST_TERM + 1)).clip(
            0, len(longest) - 1
        )
        default = padded([group.default for group in self.groups])
        prepayment = padded([group.prepayment for group in self.groups])
        return Tables(self.window_months, self.slope, group_of_term, default, prepayment)

    @cached_property
    def terms(self) -> frozenset[int]:
        """The terms that training saw."""
        return frozenset(term for group in self.groups for term in group.terms)

    def seen_months(self, term: int) -> int:
        return min(term, self.groups[self.tables.group_of_term[term]].seen_months)

    def of(self, pd: float, term: int) -> "Curve":
        """Return one loan's curves, for months 1 to its term."""
        return self.mean(np.array([pd]), np.array([term]), np.ones(1))

    def mean(self, pd: Floats, term: Integers, weight: Floats) -> "Curve":
        """Return the mean curves of some loans, for months 1 to their longest term."""
        if not (len(term) and 1 <= term.min() <= term.max() <= LONGEST_TERM):
            raise ValueError(f"a term is from 1 to {LONGEST_TERM} months")
        arrays = np.asarray(pd, np.float64), term.astype(np.int64), weight / weight.sum()
        return Curve(*_mean_steps(self.tables, *map(np.ascontiguousarray, arrays)).cumsum(axis=1))


class Curve(NamedTuple):
    """The chance that a loan has ended in each way by each month."""

    default: Floats
    prepayment: Floats


@compiled()
def is_a_term(months: float) -> bool:
    return 1 <= months <= LONGEST_TERM and months == math.floor(months)


@compiled()
def fill_hazards(tables: Tables, pd: float, term: int, default: Floats, prepayment: Floats) -> None:
    """Write a loan's hazards for ages 1 to `term` at the start of `default` and `prepayment`."""
    group, window = tables.group_of_term[term], min(tables.window, term)
    base, pd = tables.default[group], min(max(pd, _LEAST_PD), 1 - _LEAST_PD)
    for month in range(term):  # To pay the last instalment is not to prepay.
        prepayment[month] = tables.prepayment[group, month] if month < term - 1 else 0.0
    inside = _multiplier(pd, base[:window], prepayment)
    later = (-math.log1p(-pd)) ** tables.slope
    for month in range(term):
        default[month] = -math.expm1(-base[month] * (inside if month < window else later))
        prepayment[month] = min(prepayment[month], 1 - default[month])


@compiled(error_model="numpy")
def _multiplier(pd: float, base: Floats, prepayment: Floats) -> float:
    """Solve for m by Newton's method, and bisect where a step would pass the known bounds."""
    multiplier, low, high = -math.log1p(-pd) / base.sum(), 0.0, math.inf
    for _ in range(200):
        # Each rate below is the derivative, by m, of the figure that it is named after.
        alive, alive_rate, reached, reached_rate = 1.0, 0.0, 0.0, 0.0
        for month in range(len(base)):
            hazard = -math.expm1(-base[month] * multiplier)
            hazard_rate = base[month] * (1 - hazard)
            reached += alive * hazard
            reached_rate += alive_rate * hazard + alive * hazard_rate
            stays = 1 - hazard - prepayment[month]
            if stays <= 0:
                break
            alive, alive_rate = alive * stays, alive_rate * stays - alive * hazard_rate
        if abs(pd - reached) <= 1e-14 * pd:
            break
        if reached < pd:
            low = multiplier
        else:
            high = multiplier
        multiplier += (pd - reached) / reached_rate
        if not low < multiplier < high:
            multiplier = min((low + high) / 2, 10 * low) if low else high / 2
    return multiplier


@compiled()
def _mean_steps(tables: Tables, pd: Floats, term: Integers, share: Floats) -> Floats:
    steps = np.zeros((2, term.max()))
    default, prepayment = np.empty(LONGEST_TERM), np.empty(LONGEST_TERM)
    for loan in range(len(pd)):
        fill_hazards(tables, pd[loan], term[loan], default, prepayment)
        alive = share[loan]
        for month in range(term[loan]):
            steps[0, month] += alive * default[month]
            steps[1, month] += alive * prepayment[month]
            alive *= 1 - default[month] - prepayment[month]
    return steps
