"""A version's curves beside what happened to the loans that they were fitted to."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from riskplane.models.arrays import Booleans, Integers
from riskplane.models.lifetime.curves import Curves
from riskplane.models.lifetime.observed import ScoredLoans


class ComparedCurves(BaseModel):
    """Each curve is cumulative, from month 1. An observed one ends with the loans seen."""

    label: str
    loans: int
    expected_default: list[float]
    observed_default: list[float]
    expected_prepayment: list[float]
    observed_prepayment: list[float]
    extrapolated_share: float = Field(description="Of lifetime default, in months not observed.")


class Comparison(BaseModel):
    by_grade: list[ComparedCurves]
    by_term: list[ComparedCurves]


def compare(
    curves: Curves, loans: ScoredLoans, grade: Integers, grades: Sequence[str]
) -> Comparison:
    """`grade` holds each loan's position in `grades`."""

    def each(members: dict[str, Booleans]) -> list[ComparedCurves]:
        return [
            _compared(curves, loans.take(own), key) for key, own in members.items() if own.any()
        ]

    terms = loans.lifetimes.term
    return Comparison(
        by_grade=each({name: grade == at for at, name in enumerate(grades)}),
        by_term=each({group.label: np.isin(terms, group.terms) for group in curves.groups}),
    )


def _compared(curves: Curves, scored: ScoredLoans, label: str) -> ComparedCurves:
    pd, loans = scored
    expected, observed = curves.mean(pd, loans.term, loans.weight), loans.observed()
    seen = max(loans.seen_months(), 1)
    return ComparedCurves(
        label=label,
        loans=len(loans),
        expected_default=expected.default.tolist(),
        observed_default=observed.default[:seen].tolist(),
        expected_prepayment=expected.prepayment.tolist(),
        observed_prepayment=observed.prepayment[:seen].tolist(),
        extrapolated_share=1 - expected.default[seen - 1] / expected.default[-1],
    )
