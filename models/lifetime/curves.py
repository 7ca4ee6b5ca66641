"""A version's curves of default and prepayment. `hazards.py` has their formulas."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from riskplane.models.arrays import Floats, Integers
from riskplane.models.lifetime.tables import LONGEST_TERM, Tables, Term, TermGroup


class Curves(BaseModel, frozen=True, allow_inf_nan=False):
    window_months: Term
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
        # Every report names this class, and few who read one need the compiler.
        from riskplane.models.lifetime.hazards import mean_steps

        if not (len(term) and 1 <= term.min() <= term.max() <= LONGEST_TERM):
            raise ValueError(f"a term is from 1 to {LONGEST_TERM} months")
        arrays = np.asarray(pd, np.float64), term.astype(np.int64), weight / weight.sum()
        return Curve(*mean_steps(self.tables, *map(np.ascontiguousarray, arrays)).cumsum(axis=1))


class Curve(NamedTuple):
    """The chance that a loan has ended in each way by each month."""

    default: Floats
    prepayment: Floats
