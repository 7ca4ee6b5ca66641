"""Adding reports to the loans' histories, a short transaction at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import count
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.engine import upsert
from riskplane.app.db.locks import Writes
from riskplane.app.db.tables import Row, decisions, loan_corrections, loan_observations, loans, now
from riskplane.app.loans.book import BookChange
from riskplane.app.loans.cohorts import DECISIONS_AND_LOANS, dated_loan
from riskplane.app.loans.history import UNDATED, History, Observation, Standing
from riskplane.app.loans.matching import Match

ROWS_A_TRANSACTION = 600
_ROWS_A_STATEMENT = 10  # one more statement takes about as long as writing this many
_STANDING = attrgetter(*Standing._fields)

Matches = Mapping[int, Match]
"""The matched loans, by their decisions' `seq`."""


def plan_reports(
    connection: sa.Connection, writes: Writes, matches: Matches, seqs: list[int], correct: bool
) -> tuple[int, list[tuple[str, Match]]]:
    """Plan to store the reports of the first of these decisions, which are in order.

    Return how many fit in one transaction, and each finding with the loan that it is about.
    """
    query = DECISIONS_AND_LOANS.where(decisions.c.seq.in_(seqs)).order_by(decisions.c.seq)
    rows = connection.execute(query).all()
    batch, taken = _Batch(connection, rows, matches, correct), len(seqs)
    findings = []
    for row in rows:
        findings += [(finding, matches[row.seq]) for finding in batch.add(row)]
        if batch.is_full:
            taken = seqs.index(row.seq) + 1
            break
    batch.save(writes)
    return taken, findings


def _findings(
    match: Match, before: Standing | None, after: Standing, was_corrected: bool, is_overruled: bool
) -> Iterator[str]:
    """Name each count of the answer and of the audit entry that the loan belongs in.

    If an earlier request corrected the loan, that correction may overrule the latest report.
    """
    report = match.reports[-1]
    is_older = before == after and UNDATED < report.observed_on < (after.observed_on or UNDATED)
    yield "outdated" if is_older else "recorded"
    yield from ["outdated"] * (len(match.reports) - 1)
    if match.is_declined:
        yield "declined"
    if after.has_defaulted and not is_older:
        yield "defaults"
    if after.has_defaulted and after.booked_on and not after.defaulted_on:
        yield "default_undated"

    if after.has_defaulted and not report.has_defaulted:
        yield "kept"
    elif after.corrected_to(report) != after and (is_overruled or not is_older):
        yield "overruled" if is_overruled else "other_dates"

    if before and before.has_defaulted != after.has_defaulted:
        # A default since the last observation is news, and reverses nothing.
        if (after.defaulted_on or date.min) <= (before.observed_on or date.max):
            yield "corrected"
        if before.has_defaulted:
            yield "cleared"
        elif was_corrected:
            yield "restored"


class _Batch:
    """One transaction's changes, gathered so that each kind is written by one statement."""

    def __init__(
        self, connection: sa.Connection, rows: Sequence[Row], matches: Matches, correct: bool
    ) -> None:
        self._connection, self._matches, self._correct = connection, matches, correct
        self._book = BookChange(connection)
        known = [row for row in rows if row.loan_seq]
        self._corrected = self._read_corrections(known)
        self._histories = self._read_histories([row for row in known if self._needs_history(row)])
        # Whoever adds loans holds the log's lock, so no one else can take these numbers.
        self._new_seqs = count(1 + (connection.scalar(sa.select(sa.func.max(loans.c.seq))) or 0))
        self._loans: list[dict[str, Any]] = []
        self._observations: list[dict[str, Any]] = []
        self._corrections: list[dict[str, Any]] = []
        self._aged: defaultdict[date | None, list[int]] = defaultdict(list)
        self._undated: list[int] = []

    @property
    def is_full(self) -> bool:
        rows = len(self._observations) + len(self._loans) + _ROWS_A_STATEMENT * len(self._aged)
        return self._book.is_full or rows >= ROWS_A_TRANSACTION

    def add(self, row: Row) -> Iterator[str]:
        """Add a loan's reports to its history, and return its findings."""
        seq, match = row.loan_seq or next(self._new_seqs), self._matches[row.seq]
        before = Standing(*_STANDING(row)) if row.loan_seq else None
        history = self._histories.get(seq) or History(before or Standing())
        stored = dict(history.observations)
        for report in match.reports:
            history.add(report)
        latest = match.reports[-1]
        is_overruled = history.observations[latest.observed_on].superseded and not self._correct
        if self._correct and history.correct(match.reports):
            self._corrections.append({"loan_seq": seq, **history.start._asdict()})
        self._observations += [
            {"loan_seq": seq, **seen._asdict()}
            for day, seen in history.observations.items()
            if seen != stored.get(day)
        ]
        if latest.booked_on is None:
            self._undated.append(seq)
        after = history.standing()
        self._set_standing(row, seq, before, after)
        return _findings(match, before, after, seq in self._corrected, is_overruled)

    def save(self, writes: Writes) -> None:
        writes.execute(upsert(self._connection, loans), self._loans)
        for day, seqs in self._aged.items():
            writes.execute(loans.update().where(loans.c.seq.in_(seqs)).values(observed_on=day))
        if self._undated:
            undated = loans.update().where(loans.c.seq.in_(self._undated))
            writes.execute(undated.values(undated_at=now()))
        writes.execute(upsert(self._connection, loan_observations), self._observations)
        writes.execute(loan_corrections.insert(), self._corrections)
        self._book.save(writes)

    def _set_standing(self, row: Row, seq: int, before: Standing | None, after: Standing) -> None:
        loan = dated_loan(after)
        self._book.count(row, loan)
        self._book.set_outcome(row, loan, after.has_defaulted)
        if before is None or before._replace(observed_on=after.observed_on) != after:
            place = {"seq": seq, "decision_seq": row.seq, "model": row.model}
            place |= {"cohort": loan and loan.cohort, "undated_at": row.undated_at}
            self._loans.append(place | after._asdict())
        elif before != after:  # as for most loans, every month
            self._aged[after.observed_on].append(seq)

    def _needs_history(self, row: Row) -> bool:
        """Reports that follow all stored ones only carry the fold on from the stored standing."""
        first = min(report.observed_on for report in self._matches[row.seq].reports)
        follows = first > (row.observed_on or UNDATED)
        return self._correct or row.loan_seq in self._corrected or not follows

    def _read_corrections(self, rows: Sequence[Row]) -> dict[int, Standing]:
        """Return the standing of each loan's last correction."""
        theirs = loan_corrections.c.loan_seq.in_([row.loan_seq for row in rows])
        query = loan_corrections.select().where(theirs).order_by(loan_corrections.c.seq)
        return {row.loan_seq: Standing(*_STANDING(row)) for row in self._connection.execute(query)}

    def _read_histories(self, rows: Sequence[Row]) -> dict[int, History]:
        found = {r.loan_seq: History(self._corrected.get(r.loan_seq, Standing())) for r in rows}
        query = sa.select(*loan_observations.c["loan_seq", *Observation._fields])
        for seq, *seen in self._connection.execute(
            query.where(loan_observations.c.loan_seq.in_(list(found)))
        ):
            found[seq].observations[seen[0]] = Observation(*seen)
        return found
