"""Adding reports to the loans' histories, a short transaction at a time."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from datetime import date
from functools import partial
from itertools import count
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.bulk import upsert_rows
from riskplane.app.db.locks import Writes
from riskplane.app.db.tables import decisions, loan_corrections, loan_observations, loans, now
from riskplane.app.loans.book import BookChange
from riskplane.app.loans.cohorts import (
    DECISIONS_AND_LOANS,
    LOANS_AND_DECISIONS,
    StoredLoan,
    dated_loan,
)
from riskplane.app.loans.history import UNDATED, History, Observation, Standing
from riskplane.app.loans.matching import Match
from riskplane.app.loans.months import (
    UNKNOWN,
    Track,
    month_of,
    read_observations,
    state_of,
    tracked,
)

ROWS_A_TRANSACTION = 1_200
_ROWS_A_STATEMENT = 10  # one more statement takes about as long as writing this many
_STANDING = attrgetter(*Standing._fields)
_LOAN_COLUMNS = (
    *("seq", "model", "cohort", "decision_seq", "name", "reference"),
    *Standing._fields,
    *Track._fields,
)
_LAST = loan_observations.c
_IS_LAST = (_LAST.loan_seq == loans.c.seq) & (_LAST.observed_on == loans.c.observed_on)
_KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
_SCORED, _UNSCORED = (
    query.add_columns(loans.c.name, *_LAST["status", "days_past_due", "cents"]).outerjoin(
        loan_observations, _IS_LAST
    )
    for query in (
        DECISIONS_AND_LOANS.where(decisions.c.seq.in_(_KEYS)),
        LOANS_AND_DECISIONS.where(loans.c.model == sa.bindparam("model"), loans.c.name.in_(_KEYS)),
    )
)
_AGE = loans.update().where(loans.c.seq.in_(_KEYS))

Finding = tuple[str, Match]
"""The name of a count in the answer or the audit entry, and a loan that belongs in it."""


def plan_reports(
    connection: sa.Connection, writes: Writes, matches: Sequence[Match], correct: bool
) -> tuple[int, list[Finding]]:
    """Plan to store the reports of the first of these loans, which are of one model.

    Return how many fit in one transaction, and their findings.
    """
    batch, findings = _Batch(connection, matches, correct), []
    taken = 0
    while taken < len(matches) and not batch.is_full:
        match = matches[taken]
        findings += [(finding, match) for finding in batch.add(match)]
        taken += 1
    batch.save(writes)
    return taken, findings


def _findings(
    match: Match, before: Standing | None, after: Standing, was_corrected: bool, is_overruled: bool
) -> Iterator[str]:
    """If an earlier request corrected the loan, that correction may overrule the latest report."""
    report = match.reports[-1]
    is_older = before == after and UNDATED < report.observed_on < (after.observed_on or UNDATED)
    yield "outdated" if is_older else "recorded"
    yield from ["outdated"] * (len(match.reports) - 1)
    if after.has_defaulted and after.booked_on and not after.defaulted_on:
        yield "default_undated"

    if after.has_defaulted and not report.has_defaulted:
        yield "kept"
    elif (is_overruled or not is_older) and after.differs_from(report):
        yield "overruled" if is_overruled else "other_dates"

    if before and before.has_defaulted != after.has_defaulted:
        # A default since the last observation is news, and reverses nothing.
        if (after.defaulted_on or date.min) <= (before.observed_on or date.max):
            yield "corrected"
        if was_corrected and after.has_defaulted:
            yield "restored"


class _Batch:
    """One transaction's changes, gathered so that each kind is written by one statement."""

    def __init__(self, connection: sa.Connection, matches: Sequence[Match], correct: bool) -> None:
        self._connection, self._correct = connection, correct
        self._book = BookChange(connection)
        self._bad_days = self._book.definition(matches[0].model).bad_days
        self._stored: dict[int | str, StoredLoan] = {}
        self._last: dict[int | str, Observation] = {}
        self._read_loans(matches)
        known = [(one, m) for m in matches if (one := self._stored.get(m.key)) and one.seq]
        self._corrected = self._read_corrections([one.seq for one, _ in known])
        wanted = [one.seq for one, match in known if not self._carries_on(one, match)]
        self._histories = read_observations(connection, wanted)
        # Whoever adds loans holds the log's lock, so no one else can take these numbers.
        self._new_seqs = count(1 + (connection.scalar(sa.select(sa.func.max(loans.c.seq))) or 0))
        self._loans: list[tuple[Any, ...]] = []
        self._observations: list[tuple[Any, ...]] = []
        self._corrections: list[dict[str, Any]] = []
        self._aged: defaultdict[date | None, list[int]] = defaultdict(list)
        self._undated: list[int] = []

    @property
    def is_full(self) -> bool:
        rows = len(self._observations) + len(self._loans) + _ROWS_A_STATEMENT * len(self._aged)
        return rows >= ROWS_A_TRANSACTION or self._book.is_full

    def add(self, match: Match) -> Iterator[str]:
        """Add a loan's reports to its history, and yield its findings."""
        stored = self._stored.get(match.key)
        if stored is None:
            if not match.is_new:  # It has been erased since it was matched.
                return
            stored = StoredLoan(match.model)
        stored = yield from self._settle_offer(stored, match)
        if match.is_declined and stored.decision and stored.decision.offer_taken != "counteroffer":
            yield "declined"
        seq, is_overruled = stored.seq or next(self._new_seqs), False
        if stored.seq and seq not in self._histories:
            standing, track = self._carry_on(stored, match)
        else:
            history = self._history(seq, match)
            standing, track = self._fold(stored, history)
            latest = history.observations[match.reports[-1].observed_on]
            is_overruled = latest.superseded and not self._correct
            if any(map(history.has_other_figures, match.reports)):
                yield "other_figures"
        self._set_standing(stored, seq, match, standing, track)
        before = stored.standing if stored.seq else None
        yield from _findings(match, before, standing, seq in self._corrected, is_overruled)

        latest = match.reports[-1]
        if standing.has_defaulted or track.bad_on:
            if before != standing or not latest.is_before(standing.observed_on):
                yield "defaults"
        elif stored.standing.has_defaulted or stored.track.bad_on:
            yield "cleared"
        if self._correct and track.bad_on and not (latest.has_defaulted or latest.is_monthly):
            yield "bad_by_definition"
        if track.first_seen_on and not (standing.booked_on or stored.track.first_seen_on):
            yield "no_booking"

    def save(self, writes: Writes) -> None:
        writes.call(partial(upsert_rows, table=loans, names=_LOAN_COLUMNS, rows=self._loans))
        for day, seqs in self._aged.items():
            writes.execute(_AGE, [{"keys": seqs, "observed_on": day}])
        if self._undated:
            undated = loans.update().where(loans.c.seq.in_(self._undated))
            writes.execute(undated.values(undated_at=now()))
        names, rows = ("loan_seq", *Observation._fields), self._observations
        writes.call(partial(upsert_rows, table=loan_observations, names=names, rows=rows))
        writes.execute(loan_corrections.insert(), self._corrections)
        self._book.save(writes)

    def _settle_offer(self, stored: StoredLoan, match: Match) -> Generator[str, None, StoredLoan]:
        """Where there was a counter-offer, the booking says which offer was taken.

        With no booking, the loan's first outcome says so, and a correction can change that.
        """
        if not stored.decision or stored.decision.counteroffer_pd is None:
            return stored
        settled = stored.decision.offer_taken
        if stored.decision.taken_on and match.offer not in (None, settled):
            yield "booked_offer"
            return stored
        if match.offer and (self._correct or not settled):
            return self._book.take_offer(stored, match.offer)
        if not settled:  # It alone stands, or the outcome would not have matched.
            yield "counteroffer"
            return self._book.take_offer(stored, "counteroffer")
        if match.offer not in (None, settled):
            yield "other_offer"
        return stored

    def _carries_on(self, stored: StoredLoan, match: Match) -> bool:
        """Say whether the reports only add to the end of a history, which then need not be read."""
        standing, reports = stored.standing, match.reports
        first = min(reports[0].observed_on, reports[-1].observed_on)
        if self._correct or stored.seq in self._corrected:
            return False
        if not stored.track.first_seen_on:
            is_monthly = any(report.is_monthly for report in reports)
            return first > (standing.observed_on or UNDATED) and not is_monthly
        last = self._last.get(match.key)
        if not last or month_of(first) <= last.observed_on or not stored.loan:
            return False
        return all(
            report.booked_on in (None, standing.booked_on)
            and (report.status != "written_off" or last.status == "written_off")
            for report in reports
        )

    def _carry_on(self, stored: StoredLoan, match: Match) -> tuple[Standing, Track]:
        standing, track = stored.standing, stored.track
        for report in match.reports:
            standing = standing.after(report)
            self._observations.append((stored.seq, *report))
        if last := self._last.get(match.key):
            track = track.after(match.reports, self._bad_days)
            months = last, *match.reports
            self._book.count_months(stored.model, stored.loan, months, 1, last.observed_on)
        return standing, track

    def _history(self, seq: int, match: Match) -> History:
        """Return the loan's whole history with the reports in it, and plan to store them."""
        earlier = {seen.observed_on: seen for seen in self._histories.get(seq, ())}
        history = History(self._corrected.get(seq, Standing()), dict(earlier))
        for report in match.reports:
            history.add(report, overrule=self._correct)
        if self._correct and history.correct(match.reports):
            self._corrections.append({"loan_seq": seq, **history.start._asdict()})
        self._observations += [
            (seq, *seen) for day, seen in history.observations.items() if seen != earlier.get(day)
        ]
        return history

    def _fold(self, stored: StoredLoan, history: History) -> tuple[Standing, Track]:
        """Work the loan out anew, and count its months in place of those that were stored."""
        standing, months = history.standing(), tracked(history.observations.values())
        track = Track().after(months, self._bad_days)
        if stored.track.first_seen_on:
            counted = tracked(self._histories[stored.seq])
            self._book.count_months(stored.model, stored.loan, counted, -1)
        if months:
            # A correction overrules what was said of a default, and not that the loan was seen.
            if months[-1].observed_on > (standing.observed_on or UNDATED):
                standing = standing._replace(observed_on=months[-1].observed_on)
            self._book.count_months(stored.model, dated_loan(standing, track), months, 1)
        return standing, track

    def _set_standing(
        self, stored: StoredLoan, seq: int, match: Match, standing: Standing, track: Track
    ) -> None:
        loan = dated_loan(standing, track)
        self._book.move(stored, loan, standing.has_defaulted)
        if not match.reports[-1].known_until:
            self._undated.append(seq)
        before = stored.standing
        if stored.seq and track == stored.track and before.is_as_of(standing):
            if before != standing:  # as for most loans, every month
                self._aged[standing.observed_on].append(seq)
            return
        keys = (match.key, None, None) if stored.decision else (None, match.key, match.reference)
        cohort = loan and month_of(loan.booked_on)
        self._loans.append((seq, match.model, cohort, *keys, *standing, *track))

    def _read_loans(self, matches: Sequence[Match]) -> None:
        seqs = [match.key for match in matches if match.version]
        names = [match.key for match in matches if not match.version]
        for query, keys in (_SCORED, seqs), (_UNSCORED, names):
            wanted = {"keys": keys, "model": matches[0].model}
            rows = self._connection.execute(query, wanted).all() if keys else ()
            for *columns, name, status, days, cents in rows:
                self._stored[key := name or columns[0]] = stored = StoredLoan.from_row(columns)
                day = stored.track.first_seen_on and stored.standing.observed_on
                if day and state_of(status, days) != UNKNOWN:
                    self._last[key] = Observation(day, None, False, None, status, days, cents)

    def _read_corrections(self, seqs: Sequence[int]) -> dict[int, Standing]:
        """Return the standing of each loan's last correction. They are few, so a span will do."""
        span = loan_corrections.c.loan_seq.between(min(seqs, default=0), max(seqs, default=0))
        query = loan_corrections.select().where(span).order_by(loan_corrections.c.seq)
        return {row.loan_seq: Standing(*_STANDING(row)) for row in self._connection.execute(query)}
