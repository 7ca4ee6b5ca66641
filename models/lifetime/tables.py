"""The hazards by term and age that a version's curves are made of."""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from riskplane.models.arrays import Floats, Integers

LONGEST_TERM = 600
Term = Annotated[int, Field(ge=1, le=LONGEST_TERM)]


class TermGroup(BaseModel, frozen=True, allow_inf_nan=False):
    """Terms that share their tables. A table starts at age 1, and its last value goes on."""

    terms: tuple[Term, ...] = Field(min_length=1)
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
