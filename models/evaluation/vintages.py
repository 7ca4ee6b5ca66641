"""Loans by month of booking, and how fast each cohort goes bad.

cumulative default rate at month m = loans that defaulted within m months of booking / all loans
"""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from dateutil.relativedelta import relativedelta
from pydantic import BaseModel
from scipy.special import gammaln, logsumexp

from riskplane.models.arrays import Floats, Integers

MOST_MONTHS = 120
_FALSE_ALERT_RATE = 0.03  # for a whole book, however many cohorts it has
_MATERIAL_EXCESS = 1.2  # with enough loans, any gap is significant

Key = TypeVar("Key")


@lru_cache(maxsize=2**16)
def months_after(day: date, months: int) -> date:
    """A month after 31 January is the last of February."""
    return day + relativedelta(months=months)


def whole_months(start: date, end: date) -> int:
    months = 12 * (end.year - start.year) + end.month - start.month
    return months - (months_after(start, months) > end)


class Loan(NamedTuple):
    booked_on: date
    observed_on: date
    defaulted_on: date | None

    @property
    def cohort(self) -> date:
        return self.booked_on.replace(day=1)

    @property
    def month_of_default(self) -> int | None:
        """The least m for which it defaulted within m months."""
        if self.defaulted_on is None:
            return None
        return max(whole_months(self.booked_on, self.defaulted_on - timedelta(1)), 0) + 1


class Curve(NamedTuple):
    loans: int
    defaults: Integers
    """Cumulative, for each month that all of the loans have reached."""

    @classmethod
    def total(cls, curves: Sequence["Curve"]) -> "Curve":
        months = min(len(curve.defaults) for curve in curves)
        defaults = np.sum([curve.defaults[:months] for curve in curves], axis=0)
        return cls(sum(curve.loans for curve in curves), defaults)


class Cohort(BaseModel):
    """One month's loans, as counts that a loan can join and leave.

    They age together, up to the latest day on which any was observed. Servicing systems stop
    reporting a loan once it is repaid or written off, and it must not stay young for ever.
    """

    loans: dict[str, int] = {}
    """By grade."""
    defaults: dict[str, dict[int, int]] = {}
    """By grade and month of default."""
    booked: dict[date, int] = {}
    observed: dict[date, int] = {}

    def count(self, loan: Loan, grade: str, times: int) -> None:
        _add(self.loans, grade, times)
        _add(self.booked, loan.booked_on, times)
        _add(self.observed, loan.observed_on, times)
        if month := loan.month_of_default:
            _add(self.defaults.setdefault(grade, {}), month, times)

    @property
    def observed_until(self) -> date:
        return max(self.observed, default=date.min)

    def outcome(self, loan: Loan, window: int | None) -> bool | None:
        """Whether one of its loans defaulted within so many months. None while it is younger."""
        if window is None:
            return loan.defaulted_on is not None
        if (end := months_after(loan.booked_on, window)) > self.observed_until:
            return None
        return loan.defaulted_on is not None and loan.defaulted_on <= end

    def too_young(self, window: int | None) -> int:
        until, booked = self.observed_until, self.booked.items()
        return sum(n for day, n in booked if window and months_after(day, window) > until)

    def curve(self, grade: str | None = None) -> Curve:
        age = min(max(whole_months(max(self.booked), self.observed_until), 0), MOST_MONTHS)
        grades = list(self.loans) if grade is None else [grade]
        by_month = np.zeros(age, dtype=np.int64)
        for own in grades:
            for month, defaults in self.defaults.get(own, {}).items():
                if month <= age:
                    by_month[month - 1] += defaults
        return Curve(sum(self.loans.get(own, 0) for own in grades), by_month.cumsum())


def _add(counts: dict[Key, int], key: Key, times: int) -> None:
    counts[key] = counts.get(key, 0) + times
    if not counts[key]:
        del counts[key]


def pooled_rates(curves: Sequence[Curve]) -> Floats:
    """One curve for cohorts of all ages. A month's step is that of those that have reached it."""
    months = max((len(curve.defaults) for curve in curves if curve.loans), default=0)
    defaults, loans = np.zeros((2, months))
    for curve in curves:
        if curve.loans:
            defaults[: len(curve.defaults)] += np.diff(curve.defaults, prepend=0)
            loans[: len(curve.defaults)] += curve.loans
    return np.cumsum(defaults / loans)


class Excess(NamedTuple):
    position: int
    month: int
    rate: float
    earlier_rate: float


def running_high(curves: Sequence[Curve]) -> list[Excess]:
    """The cohorts that, at their present age, are above all the earlier ones at that same age.

    Each gets one exact test, and they share the rate of false alerts. Oldest first.
    """
    tested = []
    for position, curve in enumerate(curves):
        month = len(curve.defaults)
        earlier = [one for one in curves[:position] if one.loans and len(one.defaults) >= month]
        if month and curve.loans and earlier:
            before = Curve.total(earlier)
            own, others = int(curve.defaults[-1]), int(before.defaults[month - 1])
            excess = Excess(position, month, own / curve.loans, others / before.loans)
            tested.append((excess, _fisher_p_value(own, curve.loans, others, before.loans)))
    return [
        excess
        for excess, p_value in tested
        if p_value < _FALSE_ALERT_RATE / len(tested)
        and excess.rate > _MATERIAL_EXCESS * excess.earlier_rate
    ]


def _fisher_p_value(defaults: int, loans: int, other_defaults: int, other_loans: int) -> float:
    """p = sum over k >= d of C(n, k) C(n', D - k) / C(n + n', D), where D = d + d'."""
    every = defaults + other_defaults
    k = np.arange(defaults, min(loans, every) + 1)
    ways = logsumexp(_log_choose(loans, k) + _log_choose(other_loans, every - k))
    return float(np.exp(ways - _log_choose(loans + other_loans, every)))


def _log_choose(n: int, k: Integers | int) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
