"""Keeping the cohorts, and the outcomes in the log, in step with the loans."""

import time
from collections import Counter
from datetime import date
from functools import cache, partial

import sqlalchemy as sa

from riskplane.app.db.engine import upsert
from riskplane.app.db.locks import LockIsHeld, Writes, give_way
from riskplane.app.db.tables import Row, loan_cohorts, loans
from riskplane.app.decisions.changes import LOG_LOCK, amend
from riskplane.app.decisions.grades import GivenGrades
from riskplane.app.loans.cohorts import DECISIONS_AND_LOANS, StoredCohort, dated_loan, read_cohorts
from riskplane.app.registry.policies import performance_window
from riskplane.models.evaluation.vintages import Cohort, Loan
from riskplane.models.outputs.base import GradeBand

_ROWS_AT_A_TIME = 500
_OUTCOMES_AT_A_TIME = 200


class BookChange:
    """One transaction's changes to cohorts and outcomes. It takes rows of `DECISIONS_AND_LOANS`."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._window_of = cache(partial(performance_window, connection))
        self._cohorts: dict[tuple[str, date], StoredCohort] = {}
        self._grades = GivenGrades(connection)
        self._counts: Counter[tuple[str, Loan, GradeBand]] = Counter()
        self._outcomes: dict[int, dict[str, bool | None]] = {}

    @property
    def is_full(self) -> bool:
        return len(self._outcomes) >= _OUTCOMES_AT_A_TIME

    def cohort(self, model: str, month: date) -> StoredCohort:
        """Open a cohort for change, under the performance window that is in force."""
        if (model, month) not in self._cohorts:
            window = self._window_of(model)
            new = StoredCohort(model, month, Cohort(), window, None)
            [found] = read_cohorts(self._connection, model, cohort=month) or [new]
            if found.window_months != window:
                found.window_months, found.recount_after = window, 0
            self._cohorts[model, month] = found
        return self._cohorts[model, month]

    def count(self, row: Row, loan: Loan | None) -> None:
        """Count the row's loan with these dates, or in no cohort, in place of its stored ones."""
        if (stored := dated_loan(row)) != loan:
            grade = self._grades.of(row)
            for one, times in (stored, -1), (loan, 1):
                if one:
                    self._counts[row.model, one, grade] += times

    def set_outcome(self, row: Row, loan: Loan | None, has_defaulted: bool) -> None:
        """An undated outcome counts as it is, and a dated loan's follows from the window."""
        is_bad = self.cohort(row.model, loan.cohort).outcome(loan) if loan else has_defaulted
        if is_bad != row.defaulted:
            self._outcomes[row.seq] = {"defaulted": is_bad}

    def save(self, writes: Writes) -> None:
        # Many loans share their dates and grade, and are counted in one step.
        for (model, loan, grade), times in self._counts.items():
            self.cohort(model, loan.cohort).counts.count(loan, grade.key, times)
        kept = [one.to_columns() for one in self._cohorts.values() if one.counts.logged]
        writes.execute(upsert(self._connection, loan_cohorts), kept)
        for (model, month), one in self._cohorts.items():
            if not one.counts.logged:
                writes.execute(loan_cohorts.delete().filter_by(model=model, cohort=month))
        writes.call(partial(amend, changes=self._outcomes))


def forget_loans(
    connection: sa.Connection, condition: sa.ColumnElement[bool], *, is_purge: bool
) -> None:
    """Take the loans of decisions that are about to be deleted out of their cohorts.

    The caller holds the log's lock. A purged loan stays in its cohort's counts, or old vintages
    would lose their defaults.
    """
    change = BookChange(connection)
    for row in connection.execute(DECISIONS_AND_LOANS.where(condition)).all():
        if not is_purge:
            change.count(row, None)
        elif loan := dated_loan(row):
            cohort = change.cohort(row.model, loan.cohort)
            if not cohort.counts.purged:
                cohort.recount_after = 0
            cohort.counts.purged += 1
    change.save(writes := Writes())
    writes.make(connection)


def recount(engine: sa.Engine, seconds: float = 1, model: str | None = None) -> bool:
    """Update dated loans' outcomes for their age and the window. Return True if more may wait."""
    deadline = time.monotonic() + seconds
    with engine.connect() as connection:
        behind = cohorts_to_recount(connection, model)
    while behind:
        started = time.monotonic()
        try:
            if not LOG_LOCK.run(engine, partial(_recount_some, *behind[-1]), wait=False):
                behind.pop()
        except LockIsHeld:
            time.sleep(0.02)
        if behind:
            give_way(started)
            if time.monotonic() >= deadline:
                return True
    return False


def cohorts_to_recount(connection: sa.Connection, model: str | None) -> list[tuple[str, date]]:
    query = sa.select(*loan_cohorts.c["model", "cohort", "window_months", "recount_after"])
    rows = connection.execute(query if model is None else query.filter_by(model=model)).all()
    windows = {name: performance_window(connection, name) for name in {row.model for row in rows}}
    return [
        (row.model, row.cohort)
        for row in rows
        if row.recount_after is not None or row.window_months != windows[row.model]
    ]


def _recount_some(model: str, month: date, connection: sa.Connection, writes: Writes) -> bool:
    change = BookChange(connection)
    cohort = change.cohort(model, month)
    if cohort.recount_after is None:
        return False
    rest = loans.c.model == model, loans.c.cohort == month, loans.c.seq > cohort.recount_after
    query = DECISIONS_AND_LOANS.where(*rest).order_by(loans.c.seq).limit(_ROWS_AT_A_TIME)
    rows = connection.execute(query).all()
    for row in rows:
        change.set_outcome(row, dated_loan(row), row.has_defaulted)
        cohort.recount_after = row.loan_seq
        if change.is_full:
            break
    else:
        if len(rows) < _ROWS_AT_A_TIME:
            cohort.recount_after = None
    change.save(writes)
    return cohort.recount_after is not None
