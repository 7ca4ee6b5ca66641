"""Adding reports to the loans' histories, in transactions so short that scoring hardly waits."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from itertools import count
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from riskplane.app.db.engine import upsert
from riskplane.app.db.locks import Writes, give_way
from riskplane.app.db.tables import (
    Row,
    decisions,
    loan_corrections,
    loan_observations,
    loans,
    now,
)
from riskplane.app.decisions.changes import LOG_LOCK
from riskplane.app.loans.book import BookChange
from riskplane.app.loans.cohorts import DECISIONS_AND_LOANS, dated_loan
from riskplane.app.loans.history import UNDATED, History, Observation, Standing

_ROWS_A_TRANSACTION = 600
_ROWS_A_STATEMENT = 10  # one more statement takes about as long as writing this many

Receipt = TypeVar("Receipt")
Reports = Mapping[int, Sequence[Observation]]
"""Each loan's reports, the latest last, by its decision's `seq`."""


class StoredLoan(NamedTuple):
    decision_seq: int
    version: int
    report: Observation
    """The latest of those that were sent."""
    before: Standing | None
    after: Standing
    was_corrected: bool
    """Whether an earlier request had corrected it."""
    is_overruled: bool
    """Whether that correction stands against this report."""


def store_reports(
    engine: sa.Engine,
    reports: Reports,
    plan_receipt: Callable[[Writes, Sequence[StoredLoan]], Receipt],
    *,
    correct: bool,
) -> Iterator[Receipt]:
    """Yield what `plan_receipt` made of each transaction's loans, once it is committed.

    It may plan writes of its own in that transaction, and may be called again if that is retried.
    """
    seqs, done, size = sorted(reports), 0, _ROWS_A_TRANSACTION

    def plan(connection: sa.Connection, writes: Writes) -> tuple[int, Receipt]:
        wanted = seqs[done : done + size]
        query = DECISIONS_AND_LOANS.where(decisions.c.seq.in_(wanted)).order_by(decisions.c.seq)
        rows = connection.execute(query).all()
        batch, taken = _Batch(connection, rows, reports, correct), len(wanted)
        stored = []
        for row in rows:
            stored.append(batch.add(row))
            if batch.is_full:
                taken = wanted.index(row.seq) + 1
                break
        batch.save(writes)
        return taken, plan_receipt(writes, stored)

    while done < len(seqs):
        started = time.monotonic()
        taken, receipt = LOG_LOCK.run(engine, plan)
        yield receipt
        done, size = done + taken, min(2 * taken, _ROWS_A_TRANSACTION)
        if done < len(seqs):
            give_way(started)


def _standing(row: Row) -> Standing:
    return Standing(
        row.booked_on, row.observed_on, row.has_defaulted, row.defaulted_on, row.closed_on
    )


class _Batch:
    """One transaction's changes, gathered so that each kind is written by one statement."""

    def __init__(
        self, connection: sa.Connection, rows: Sequence[Row], reports: Reports, correct: bool
    ) -> None:
        self._connection, self._reports, self._correct = connection, reports, correct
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
        return self._book.is_full or rows >= _ROWS_A_TRANSACTION

    def add(self, row: Row) -> StoredLoan:
        seq, reports = row.loan_seq or next(self._new_seqs), self._reports[row.seq]
        before = _standing(row) if row.loan_seq else None
        history = self._histories.get(seq) or History(before or Standing())
        stored = dict(history.observations)
        for report in reports:
            history.add(report)
        latest = reports[-1]
        is_overruled = history.observations[latest.observed_on].superseded and not self._correct
        if self._correct and history.correct(reports):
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
        was_corrected = seq in self._corrected
        return StoredLoan(row.seq, row.version, latest, before, after, was_corrected, is_overruled)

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
        self._book.set_outcome(row, loan or after.has_defaulted)
        if before is None or before._replace(observed_on=after.observed_on) != after:
            place = {"seq": seq, "decision_seq": row.seq, "model": row.model}
            place |= {"cohort": loan and loan.cohort, "undated_at": row.undated_at}
            self._loans.append(place | after._asdict())
        elif before != after:  # as for most loans, every month
            self._aged[after.observed_on].append(seq)

    def _needs_history(self, row: Row) -> bool:
        """Reports that follow all stored ones only carry the fold on from the stored standing."""
        first = min(report.observed_on for report in self._reports[row.seq])
        follows = first > (row.observed_on or UNDATED)
        return self._correct or row.loan_seq in self._corrected or not follows

    def _read_corrections(self, rows: Sequence[Row]) -> dict[int, Standing]:
        """Return the standing of each loan's last correction."""
        theirs = loan_corrections.c.loan_seq.in_([row.loan_seq for row in rows])
        query = loan_corrections.select().where(theirs).order_by(loan_corrections.c.seq)
        return {row.loan_seq: _standing(row) for row in self._connection.execute(query)}

    def _read_histories(self, rows: Sequence[Row]) -> dict[int, History]:
        found = {r.loan_seq: History(self._corrected.get(r.loan_seq, Standing())) for r in rows}
        query = sa.select(*loan_observations.c["loan_seq", *Observation._fields])
        for seq, *seen in self._connection.execute(
            query.where(loan_observations.c.loan_seq.in_(list(found)))
        ):
            found[seq].observations[seen[0]] = Observation(*seen)
        return found
