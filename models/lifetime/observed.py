"""How long loans were seen and how they ended, and the curves that this shows with no model."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.lifetime.curves import Curve

OPEN, DEFAULTED, REPAID = range(3)
FEWEST_AT_RISK = 30
"""A month in which fewer loans were watched shows nothing."""


@dataclass(frozen=True)
class Lifetimes:
    """Each array has a cell for each loan."""

    age: Integers
    """The month in which it ended, from 1, or the last in which it was seen open."""
    ending: Integers
    term: Integers
    weight: Floats

    def __len__(self) -> int:
        return len(self.age)

    def __getitem__(self, loans: Integers | Booleans) -> Self:
        return type(self)(*(getattr(self, one.name)[loans] for one in fields(self)))

    @property
    def last_month(self) -> Integers:
        """A loan that ended after its term, as one in arrears can, ended in its last month."""
        return np.minimum(self.age, self.term)

    @property
    def has_prepaid(self) -> Booleans:
        return (self.ending == REPAID) & (self.age < self.term)

    def by_month(self, weight: Floats, last_month: Integers | None = None) -> Floats:
        """Add up `weight` by each loan's last month, for ages 1 to the longest term."""
        months = self.last_month if last_month is None else last_month
        return np.bincount(months, weight, self.term.max() + 1)[1:].astype(np.float64)

    def at_risk(self, weight: Floats, last_month: Integers | None = None) -> Floats:
        """Add up `weight` over the loans that were running at the start of each month."""
        return self.by_month(weight, last_month)[::-1].cumsum()[::-1]

    def seen_months(self) -> int:
        watched = self.at_risk(np.ones(len(self)))
        return int((watched >= min(FEWEST_AT_RISK, watched[0] / 2)).sum()) if watched[0] else 0

    def observed(self) -> Curve:
        """Return Aalen and Johansen's estimate, in which an open loan counts while it was seen."""
        at_risk = self.at_risk(self.weight).clip(1e-300)
        has_matured = (self.ending != DEFAULTED) & (self.age >= self.term)
        default, prepayment, maturity = (
            self.by_month(self.weight * marks) / at_risk
            for marks in (self.ending == DEFAULTED, self.has_prepaid, has_matured)
        )
        alive = np.append(1, np.cumprod(1 - default - prepayment - maturity)[:-1])
        return Curve((alive * default).cumsum(), (alive * prepayment).cumsum())

    def defaulted_within(self, window: int) -> Floats:
        """Return 1 or 0, or NaN for an open loan that may yet default within the window.

        One that is open after its term is overdue, so its term's end does not make it good.
        """
        is_bad = (self.ending == DEFAULTED) & (self.last_month <= window)
        is_young = (self.ending == OPEN) & (self.age < window) & (self.age != self.term)
        return np.where(is_young, np.nan, is_bad)

    def chance_of_a_label(self, window: int) -> Floats:
        """Return each loan's chance of being watched for as long as its outcome took to show.

        Early defaults show even among young loans. To weigh by the inverse of this undoes that.

            G(t) = product over ages s < t of (1 - lost from sight at s / running after s)
        """
        shown_at = self.age.clip(max=window)
        is_lost = np.isnan(self.defaulted_within(window))
        lost = np.bincount(shown_at, self.weight * is_lost, window + 1)
        older = self.weight.sum() - np.bincount(shown_at, self.weight, window + 1).cumsum()
        kept = 1 - lost / (lost + older).clip(1e-300)
        return np.append(1, kept.cumprod())[shown_at]


class ScoredLoans(NamedTuple):
    """Loans that a version's curves were fitted to, kept so that the two can be compared."""

    pd: Floats
    lifetimes: Lifetimes

    def take(self, loans: Integers | Booleans) -> "ScoredLoans":
        return ScoredLoans(self.pd[loans], self.lifetimes[loans])

    def were_seen(self) -> "ScoredLoans":
        return self.take(self.lifetimes.age > 0)
