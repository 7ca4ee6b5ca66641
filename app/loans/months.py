"""A loan month by month: its arrears, the default that follows from them, and the running totals.

The totals count each loan and month once, by its state then and a month earlier. Roll rates, early
arrears and losses are all sums of them, so no report reads the loans' histories.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache, partial
from typing import NamedTuple

import sqlalchemy as sa

from riskplane.app.db.bulk import upsert_rows
from riskplane.app.db.locks import Writes
from riskplane.app.db.tables import loan_months, loan_observations, loans
from riskplane.app.loans.history import UNDATED, Observation
from riskplane.models.evaluation.rolls import CLOSED, WRITTEN_OFF, bucket_of
from riskplane.models.evaluation.vintages import months_after

UNKNOWN = -1
"""The state of a month that was not reported, or that has no days past due."""
NO_COHORT = date.min
"""The cohort under which the totals keep the loans that are in no vintage."""


class Track(NamedTuple):
    """What a loan's monthly reports show. Both days are None for a loan that has none."""

    first_seen_on: date | None = None
    bad_on: date | None = None
    """The first day on which it was seen to be in default by the definition."""

    def after(self, observations: Iterable[Observation], bad_days: int | None) -> "Track":
        """Apply dated observations that are in order, and later than those applied so far."""
        first_seen_on, bad_on = self
        for seen in observations:
            first_seen_on = first_seen_on or seen.observed_on
            if seen.status == "written_off" or (bad_days and (seen.days_past_due or 0) >= bad_days):
                return Track(first_seen_on, bad_on or seen.observed_on)
        return Track(first_seen_on, bad_on)


def stored_bad_on(bad_days: int | None) -> sa.ScalarSelect[date]:
    """Select a loan's `Track.bad_on` under this definition, from its stored observations."""
    seen = loan_observations.c
    is_bad = seen.status == "written_off"
    is_bad |= seen.days_past_due >= bad_days if bad_days else sa.false()
    own = seen.loan_seq == loans.c.seq, loans.c.first_seen_on.is_not(None)
    return sa.select(sa.func.min(seen.observed_on)).where(*own, is_bad).scalar_subquery()


def tracked(observations: Iterable[Observation]) -> list[Observation]:
    """Return a loan's dated observations in order, or none unless one is a monthly report."""
    dated = sorted(seen for seen in observations if seen.observed_on != UNDATED)
    return dated if any(seen.is_monthly for seen in dated) else []


@lru_cache(maxsize=2**14)
def month_of(day: date) -> date:
    return day.replace(day=1)


@lru_cache(maxsize=2**14)
def state_of(status: str | None, days_past_due: int | None) -> int:
    """Return a position in `STATES`, or `UNKNOWN`."""
    if status in ("closed", "written_off"):
        return CLOSED if status == "closed" else WRITTEN_OFF
    return UNKNOWN if days_past_due is None else int(bucket_of(days_past_due))


_SUMS = ("loans", "cents", "earlier_cents", "new_loans", "write_offs", "loss_cents", "unvalued")
_LOANS, _CENTS, _EARLIER_CENTS, _NEW_LOANS, _WRITE_OFFS, _LOSS_CENTS, _UNVALUED = range(len(_SUMS))


class MonthTotals:
    """One transaction's changes to `loan_months`."""

    def __init__(self) -> None:
        self._cells: defaultdict[tuple[str, date, date, int, int], list[int]]
        self._cells = defaultdict(lambda: [0] * len(_SUMS))

    def count(
        self,
        model: str,
        cohort: date,
        observations: Sequence[Observation],
        times: int,
        counted_until: date | None = None,
    ) -> None:
        """Count a loan's `tracked` observations, but for the months up to `counted_until`.

        A month's state is the last that is known in it. The loss is the balance at the first
        write-off or, since many systems set that to nothing, the last one before it.
        """
        months: dict[date, tuple[int, int]] = {}
        owed = lost_in = loss = None
        for seen in observations:
            month, state = month_of(seen.observed_on), state_of(seen.status, seen.days_past_due)
            if state != UNKNOWN or months.get(month, (UNKNOWN,))[0] == UNKNOWN:
                months[month] = state, seen.cents or 0
            if state == WRITTEN_OFF and not lost_in:
                lost_in, loss = month, seen.cents if (seen.cents or 0) > 0 else owed
            owed = owed if seen.cents is None else seen.cents
        for position, (month, (state, cents)) in enumerate(months.items()):
            if counted_until and month <= counted_until:
                continue
            earlier_state, earlier_cents = months.get(months_after(month, -1), (UNKNOWN, 0))
            sums = self._cells[model, cohort, month, earlier_state, state]
            sums[_LOANS] += times
            sums[_CENTS] += times * cents
            sums[_EARLIER_CENTS] += times * earlier_cents
            sums[_NEW_LOANS] += times * (position == 0)
            if month == lost_in:
                sums[_WRITE_OFFS] += times
                sums[_LOSS_CENTS] += times * max(loss or 0, 0)
                sums[_UNVALUED] += times * (loss is None)

    def save(self, writes: Writes) -> None:
        names = *loan_months.primary_key.columns.keys(), *_SUMS
        rows = [(*key, *sums) for key, sums in self._cells.items() if any(sums)]
        writes.call(partial(upsert_rows, table=loan_months, names=names, rows=rows, add=True))
        for model, cohort in {key[:2] for key, sums in self._cells.items() if sums[_LOANS] < 0}:
            writes.execute(loan_months.delete().filter_by(model=model, cohort=cohort, loans=0))


def read_observations(
    connection: sa.Connection, loan_seqs: Sequence[int]
) -> defaultdict[int, list[Observation]]:
    found = defaultdict(list)
    if loan_seqs:
        query = sa.select(*loan_observations.c["loan_seq", *Observation._fields])
        rows = connection.execute(query.where(loan_observations.c.loan_seq.in_(loan_seqs)))
        for seq, *seen in rows.all():
            found[seq].append(Observation(*seen))
    return found
