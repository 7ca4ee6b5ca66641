"""What has been reported of one loan, and the standing that follows from it.

The standing is a fold over the observations in order of their days, and two reports of one day
merge into the same observation whichever came first. So neither the order in which reports
arrive nor their repetition can change it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import reduce
from typing import Literal, NamedTuple, get_args

Status = Literal["open", "closed", "written_off"]

UNDATED = date.min
"""The day under which reports that have no day of observation are kept."""


class Observation(NamedTuple):
    observed_on: date
    booked_on: date | None
    has_defaulted: bool
    defaulted_on: date | None
    status: Status | None = None
    days_past_due: int | None = None
    cents: int | None = None
    """Its balance."""
    superseded: bool = False
    """A correction has overruled its dates. It is kept, and counts only as one of the months."""

    @property
    def has_figures(self) -> bool:
        return self.days_past_due is not None or self.cents is not None

    @property
    def is_monthly(self) -> bool:
        """Whether it gives the loan's state on one day, from which the rest must be worked out."""
        if self.has_figures or (self.status == "written_off" and not self.has_defaulted):
            return True
        # It gives no day of booking, or names only the month, by a day before that booking.
        return UNDATED < self.observed_on < (self.booked_on or date.max)

    @property
    def known_until(self) -> date | None:
        """A default with no day of observation shows the loan up to the day of default."""
        return self.defaulted_on if self.observed_on == UNDATED else self.observed_on

    def is_before(self, day: date | None) -> bool:
        return day is not None and UNDATED < self.observed_on < day


class Standing(NamedTuple):
    """The current state of a loan. It has no dates if it was only ever reported without them."""

    booked_on: date | None = None
    observed_on: date | None = None
    has_defaulted: bool = False
    defaulted_on: date | None = None
    closed_on: date | None = None
    """The day on which it was first seen closed or written off."""

    def after(self, seen: Observation) -> "Standing":
        """Apply the next observation. The first default stays, even if the loan has cured."""
        defaulted_on = self.defaulted_on or seen.defaulted_on
        if defaulted_on and seen.defaulted_on:
            defaulted_on = min(defaulted_on, seen.defaulted_on)
        observed_on = seen.known_until or self.observed_on
        if observed_on and self.observed_on:
            observed_on = max(observed_on, self.observed_on)
        booked_on, closed_on = self.booked_on, self.closed_on
        # A loan that is booked anew after a default, as when restructured, stays in its vintage.
        # Where arrears decide the default, which the definition may change, any loan stays.
        if seen.booked_on and seen.booked_on <= (defaulted_on or date.max):
            booked_on = (seen.has_figures and booked_on) or seen.booked_on
        if seen.status:
            closed_on = None if seen.status == "open" else closed_on or seen.observed_on
        has_defaulted = self.has_defaulted or seen.has_defaulted
        return Standing(booked_on, observed_on, has_defaulted, defaulted_on, closed_on)

    def is_as_of(self, other: "Standing") -> bool:
        """Say whether the two differ in nothing but their day of observation."""
        return self.booked_on == other.booked_on and self[2:] == other[2:]

    def differs_from(self, seen: Observation) -> bool:
        """Say whether a report that it already holds would change it, as a correction."""
        is_plain = not (self.has_defaulted or self.closed_on or seen.has_defaulted)
        if is_plain and seen.status in (None, "open") and seen.booked_on in (None, self.booked_on):
            return (seen.known_until or UNDATED) > (self.observed_on or UNDATED)
        return self.corrected_to(seen) != self

    def corrected_to(self, seen: Observation) -> "Standing":
        """Replace the standing with this report, but keep the events that came after it."""
        if seen.has_defaulted and not seen.defaulted_on:
            return self._replace(has_defaulted=True)
        if seen.has_figures and self.defaulted_on and seen.defaulted_on == seen.observed_on:
            seen = seen._replace(defaulted_on=min(self.defaulted_on, seen.observed_on))
        seen = seen._replace(days_past_due=None, cents=None)  # Now it may move the booking.
        if seen.is_before(self.closed_on):
            seen = seen._replace(status=None)
        if seen.is_before(self.defaulted_on):
            return self.after(seen)
        return Standing(self.booked_on, self.observed_on, closed_on=self.closed_on).after(seen)


@dataclass
class History:
    start: Standing = field(default_factory=Standing)
    """The standing that the observations build on, such as that of the last correction."""
    observations: dict[date, Observation] = field(default_factory=dict)

    def standing(self) -> Standing:
        return reduce(Standing.after, self._counted(), self.start)

    def add(self, report: Observation, *, overrule: bool = False) -> None:
        """Keep a report. A correction overrules the extracts up to its day, and those it found.

        A report with no day of observation cannot be told from news, so it always counts.
        With `overrule`, a monthly report replaces what was said of the loan's state on its day.
        """
        day = report.observed_on
        known = self.observations.get(day)
        if known and not known.superseded:
            self.observations[day] = _merged(known, report)
        elif day == UNDATED or (not known and day > (self.start.observed_on or UNDATED)):
            self.observations[day] = report
        elif not known:
            self.observations[day] = report._replace(superseded=True)
        elif report.has_figures and not known.has_figures:
            self._set_state(report, known)
        if known and overrule and (report.is_monthly or known.is_monthly):
            self._set_state(report, known)

    def has_other_figures(self, report: Observation) -> bool:
        """Say whether the days past due or the balance that stand for its day are not its own."""
        kept = self.observations[report.observed_on]
        if kept is report:
            return False
        pairs = (report.days_past_due, kept.days_past_due), (report.cents, kept.cents)
        return any(sent not in (None, stored) for sent, stored in pairs)

    def correct(self, reports: Sequence[Observation]) -> bool:
        """Let reports, the latest last, overrule what is known. Return False if they agree with it.

        A default that any of them shows stays, even if the latest shows the loan as cured.
        """
        standing, sent = self.standing(), reduce(Standing.after, reports, Standing())
        report = reports[-1]._replace(
            booked_on=sent.booked_on,
            has_defaulted=sent.has_defaulted,
            defaulted_on=sent.defaulted_on,
        )
        corrected = standing.corrected_to(report)
        if corrected == standing:
            return False
        # The day that a wrong report gave must not go on making the loan look older.
        has_later_news = any(map(report.is_before, (corrected.defaulted_on, corrected.closed_on)))
        day: date | None = report.observed_on
        if day == UNDATED or has_later_news:
            day = self._last_extract()
        days = filter(None, (day, corrected.booked_on, corrected.defaulted_on))
        self.start = corrected._replace(observed_on=max(days, default=None))
        for day, seen in self.observations.items():
            self.observations[day] = seen._replace(superseded=True)
        return True

    def _set_state(self, report: Observation, known: Observation) -> None:
        kept = self.observations[report.observed_on]._replace(status=report.status or known.status)
        if report.days_past_due is not None:
            kept = kept._replace(days_past_due=report.days_past_due)
        if report.cents is not None:
            kept = kept._replace(cents=report.cents)
        self.observations[report.observed_on] = kept

    def _counted(self) -> list[Observation]:
        return [seen for _, seen in sorted(self.observations.items()) if not seen.superseded]

    def _last_extract(self) -> date | None:
        days = [seen.observed_on for seen in self._counted() if seen.observed_on != UNDATED]
        return max(days, default=self.start.observed_on)


def _merged(one: Observation, other: Observation) -> Observation:
    """Of one day's two reports, take the earlier default, the later booking and the worse state."""
    return max(one, other, key=_precedence)._replace(
        status=max(one.status, other.status, key=(None, *get_args(Status)).index),
        days_past_due=_larger(one.days_past_due, other.days_past_due),
        cents=_larger(one.cents, other.cents),
    )


def _larger(*figures: int | None) -> int | None:
    return max((figure for figure in figures if figure is not None), default=None)


def _precedence(seen: Observation) -> tuple[bool, int, date]:
    earliness = -(seen.defaulted_on or date.max).toordinal()
    return seen.has_defaulted, earliness, seen.booked_on or date.min
