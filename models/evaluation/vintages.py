"""Loans by month of booking, and how fast each cohort goes bad.

cumulative default rate at month m = loans that defaulted within m months of booking / all loans

A running loan that was last seen before month m is censored there, as by Kaplan and Meier.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from dateutil.relativedelta import relativedelta
from pydantic import BaseModel
from scipy.special import gammaln, logsumexp

from riskplane.models.arrays import Floats, Integers

MOST_MONTHS = 120
_STRAY_SHARE = 0.1  # fewer of a cohort's loans than this say nothing about the rest
_FALSE_ALERT_RATE = 0.03  # for a whole book, however many cohorts it has
_MATERIAL_EXCESS = 1.2  # with enough loans, any gap is significant

Key = TypeVar("Key")


@lru_cache(maxsize=2**16)
def months_after(day: date, months: int) -> date:
    """Add calendar months. A month after 31 January is the last day of February."""
    return day + relativedelta(months=months)


@lru_cache(maxsize=2**16)
def whole_months(start: date, end: date) -> int:
    months = 12 * (end.year - start.year) + end.month - start.month
    return months - (months_after(start, months) > end)


class Loan(NamedTuple):
    booked_on: date
    observed_on: date
    defaulted_on: date | None
    is_closed: bool = False

    @property
    def is_running(self) -> bool:
        """Whether it could still have a first default."""
        return not (self.is_closed or self.defaulted_on)

    @property
    def age(self) -> int:
        return whole_months(self.booked_on, self.observed_on)

    def outcome(self, window: int | None, cohort_reached: date) -> bool | None:
        """Say whether it defaulted within the window, or None if that cannot be counted yet.

        A running loan is as old as its own last observation. The fate of any other is known, but
        it waits for its cohort, or a young book would seem to hold only the loans that end early.
        """
        if window is None:
            return None
        end = months_after(self.booked_on, window)
        if self.observed_on < end and (self.is_running or cohort_reached < end):
            return None
        return self.defaulted_on is not None and self.defaulted_on <= end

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
    """The cumulative defaults at each month that the cohort has reached."""
    unseen: Integers | int = 0
    """For each of those months, the running loans that were last seen at a lower age."""

    @classmethod
    def total(cls, curves: Sequence["Curve"]) -> "Curve":
        months = min(len(curve.defaults) for curve in curves)
        defaults = np.sum([curve.defaults[:months] for curve in curves], axis=0)
        unseen = np.sum([curve.unseen_by_month[:months] for curve in curves], axis=0)
        return cls(sum(curve.loans for curve in curves), defaults, unseen)

    @property
    def unseen_by_month(self) -> Integers:
        return np.broadcast_to(self.unseen, len(self.defaults))

    @property
    def rates(self) -> Floats:
        """The cumulative default rate. Loans still at risk take on the weight of those unseen.

        rate(m) = sum over k <= m of d(k) w(k) / loans, where w(k) = w(k - 1) (1 + c(k) / n(k)).
        Month k has d defaults, c loans that are newly unseen, and n at risk.
        """
        defaults = np.diff(self.defaults, prepend=0)
        censored = np.diff(self.unseen_by_month, prepend=0)
        at_risk = self.loans - self.unseen_by_month - (self.defaults - defaults)
        weights = np.cumprod(1 + censored / np.maximum(at_risk, 1))
        return np.cumsum(defaults * weights) / self.loans

    def sample_at(self, month: int) -> tuple[int, int]:
        """Return the defaults by a month, and how many loans they are out of at its rate."""
        defaults, rate = int(self.defaults[month - 1]), self.rates[month - 1]
        seen = self.loans - int(self.unseen_by_month[month - 1])
        return defaults, round(defaults / rate) if defaults else seen


class Cohort(BaseModel):
    """One month's loans, as running totals from which a loan can be subtracted again."""

    loans: dict[str, int] = {}
    """The loans by grade."""
    defaults: dict[str, dict[int, int]] = {}
    """The defaults by grade and month of default."""
    booked: dict[date, int] = {}
    observed: dict[date, int] = {}
    running: dict[date, int] = {}
    """The loans that have neither defaulted nor closed, by their last observation."""
    running_ages: dict[str, dict[int, int]] = {}
    """The running loans by grade and age."""
    ended_ages: dict[date, dict[int, int]] = {}
    """The defaulted and closed loans, by day of booking and age."""
    repaid: int = 0
    purged: int = 0
    """The loans that are still counted here, although a purge has taken them out of the log."""

    def count(self, loan: Loan, grade: str, times: int) -> None:
        _add(self.loans, grade, times)
        _add(self.booked, loan.booked_on, times)
        _add(self.observed, loan.observed_on, times)
        if loan.is_running:
            _add(self.running, loan.observed_on, times)
            _add_within(self.running_ages, grade, loan.age, times)
            return
        _add_within(self.ended_ages, loan.booked_on, loan.age, times)
        if month := loan.month_of_default:
            _add_within(self.defaults, grade, month, times)
        else:
            self.repaid += times

    def plus(self, other: "Cohort") -> "Cohort":
        return Cohort(**_summed(dict(self), dict(other)))

    @property
    def logged(self) -> int:
        return sum(self.loans.values()) - self.purged

    @property
    def reached(self) -> date:
        """The latest day up to which a tenth of its running loans have been observed.

        So one stray report does not move it, and loans that drop out do not hold it back. Once
        nearly all of its good loans are repaid there is nothing to wait for, and it is `date.max`.
        """
        running, seen = sum(self.running.values()), 0
        if running < _STRAY_SHARE * (running + self.repaid):
            return date.max
        for day, loans in sorted(self.running.items(), reverse=True):
            if (seen := seen + loans) >= _STRAY_SHARE * running:
                return day
        return date.min

    @property
    def observed_until(self) -> date:
        """The day up to which its curve is drawn."""
        reached = self.reached
        return max(self.observed, default=date.min) if reached in (date.min, date.max) else reached

    def too_young(self, window: int | None) -> int:
        """Count the loans whose `outcome` is None."""
        if window is None:
            return sum(self.loans.values())
        reached = self.reached
        return self._running_younger(window) + sum(
            _younger(ages, window)
            for booked, ages in self.ended_ages.items()
            if months_after(booked, window) > reached
        )

    def lost(self, window: int | None) -> int:
        """Count the running loans that went unreported while the cohort passed the window."""
        return self._running_younger(window) if window and self._age() >= window else 0

    def curve(self, grade: str | None = None) -> Curve:
        age = min(self._age(), MOST_MONTHS)
        grades = list(self.loans) if grade is None else [grade]
        defaults, unseen = np.zeros((2, age), dtype=np.int64)
        for own in grades:
            for month, loans in self.defaults.get(own, {}).items():
                defaults[month - 1 :] += loans
            for last_seen, loans in self.running_ages.get(own, {}).items():
                unseen[last_seen:] += loans
        return Curve(sum(self.loans.get(own, 0) for own in grades), defaults, unseen)

    def _age(self) -> int:
        return max(whole_months(max(self.booked), self.observed_until), 0) if self.booked else 0

    def _running_younger(self, months: int) -> int:
        return sum(_younger(ages, months) for ages in self.running_ages.values())


def _younger(by_age: dict[int, int], months: int) -> int:
    return sum(loans for age, loans in by_age.items() if age < months)


def _summed(one: Any, other: Any) -> Any:
    """Add two counts, or two tables of them."""
    if isinstance(one, int):
        return one + other
    return one | other | {key: _summed(one[key], other[key]) for key in one if key in other}


def _add(counts: dict[Key, int], key: Key, times: int) -> None:
    counts[key] = counts.get(key, 0) + times
    if not counts[key]:
        del counts[key]


def _add_within(groups: dict[Key, dict[int, int]], group: Key, month: int, times: int) -> None:
    _add(groups.setdefault(group, {}), month, times)
    if not groups[group]:
        del groups[group]


def pooled_rates(curves: Sequence[Curve]) -> Floats:
    """Pool cohorts of all ages. A month's step comes from those that have reached it."""
    months = max((len(curve.defaults) for curve in curves if curve.loans), default=0)
    defaults, loans = np.zeros((2, months))
    for curve in curves:
        if curve.loans:
            defaults[: len(curve.defaults)] += np.diff(curve.rates, prepend=0) * curve.loans
            loans[: len(curve.defaults)] += curve.loans
    return np.cumsum(defaults / loans)


class Excess(NamedTuple):
    position: int
    month: int
    rate: float
    earlier_rate: float


def running_high(curves: Sequence[Curve]) -> list[Excess]:
    """Return the cohorts that default more than the earlier ones did at the same age.

    Each gets one exact test, and they share the rate of false alerts. The oldest comes first.
    """
    tested = []
    for position, curve in enumerate(curves):
        month = len(curve.defaults)
        earlier = [one for one in curves[:position] if one.loans and len(one.defaults) >= month]
        if month and curve.loans and earlier:
            before = Curve.total(earlier)
            excess = Excess(position, month, curve.rates[-1], before.rates[month - 1])
            tested.append((excess, curve, before))
    return [
        excess
        for excess, curve, before in tested
        if excess.rate > _MATERIAL_EXCESS * excess.earlier_rate
        and _fisher_p_value(*curve.sample_at(excess.month), *before.sample_at(excess.month))
        < _FALSE_ALERT_RATE / len(tested)
    ]


def _fisher_p_value(defaults: int, loans: int, other_defaults: int, other_loans: int) -> float:
    """p = sum over k >= d of C(n, k) C(n', D - k) / C(n + n', D), where D = d + d'."""
    every = defaults + other_defaults
    k = np.arange(defaults, min(loans, every) + 1)
    ways = logsumexp(_log_choose(loans, k) + _log_choose(other_loans, every - k))
    return float(np.exp(ways - _log_choose(loans + other_loans, every)))


def _log_choose(n: int, k: Integers | int) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
