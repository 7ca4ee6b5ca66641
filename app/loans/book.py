"""Keeping the cohorts and the back-tests in step with the loans, in turns that are short."""

import time
from collections import Counter
from datetime import date
from functools import partial

import sqlalchemy as sa

from riskplane.app.db.locks import (
    DAYS_AT_A_TIME,
    ROWS_AT_A_TIME,
    TurnIsTaken,
    Writes,
    give_way,
    in_turn,
)
from riskplane.app.db.tables import Row, loans
from riskplane.app.decisions.grades import GivenGrades, GradeBand
from riskplane.app.loans.cohorts import (
    DECISIONS_AND_LOANS,
    OpenCohorts,
    dated_loan,
    window_of,
)
from riskplane.app.monitoring.aggregation import set_outcomes, withdraw
from riskplane.app.monitoring.tables import cohorts
from riskplane.models.evaluation.vintages import Loan

_OUTCOMES_AT_A_TIME = 200


class BookChange:
    """What one turn changes in monitoring. It takes rows of `DECISIONS_AND_LOANS`."""

    def __init__(self, connection: sa.Connection) -> None:
        self.cohorts = OpenCohorts(connection)
        self._connection = connection
        self._grades = GivenGrades(connection)
        self._counts: Counter[tuple[str, Loan, GradeBand]] = Counter()
        self._outcomes: dict[int, bool | None] = {}
        self._days: set[tuple[int, date]] = set()

    @property
    def is_full(self) -> bool:
        return len(self._outcomes) >= _OUTCOMES_AT_A_TIME or len(self._days) >= DAYS_AT_A_TIME

    def count(self, row: Row, loan: Loan | None) -> None:
        """Count the row's loan with these dates, or in no cohort, in place of its stored ones."""
        if (stored := dated_loan(row)) != loan:
            grade = self._grades.of(row)
            for one, times in (stored, -1), (loan, 1):
                if one:
                    self._counts[row.model, one, grade] += times

    def set_outcome(self, row: Row, outcome: Loan | bool) -> None:
        """An undated outcome counts as it is, and a dated loan's follows from the window."""
        is_bad = (
            self.cohorts.get(row.model, outcome.cohort).outcome(outcome)
            if isinstance(outcome, Loan)
            else outcome
        )
        if is_bad != row.defaulted:
            self._outcomes[row.seq] = is_bad
            self._days.add((row.version, row.created_at.date()))

    def save(self, writes: Writes) -> None:
        # Many loans share their dates and grade, and are counted in one step.
        for (model, loan, grade), times in self._counts.items():
            self.cohorts.get(model, loan.cohort).counts.count(loan, grade.key, times)
        self.cohorts.save(writes)
        set_outcomes(self._connection, writes, self._outcomes)


def forget(connection: sa.Connection, condition: sa.ColumnElement[bool], *, is_purge: bool) -> None:
    """Take decisions out of the summaries, and their loans out of the cohorts, to delete them.

    A purged loan stays in its cohort's counts, or old vintages would lose their defaults.
    """
    withdraw(connection, condition)
    change = BookChange(connection)
    for row in connection.execute(DECISIONS_AND_LOANS.where(condition)).all():
        if not is_purge:
            change.count(row, None)
        elif loan := dated_loan(row):
            change.cohorts.get(row.model, loan.cohort).count_purged()
    change.save(writes := Writes())
    writes.make(connection)


def recount(engine: sa.Engine, seconds: float = 1, model: str | None = None) -> bool:
    """Bring dated loans' outcomes up to their age and the window. True if more may be waiting."""
    deadline = time.monotonic() + seconds
    with engine.connect() as connection:
        behind = cohorts_to_recount(connection, model)
    while behind:
        started = time.monotonic()
        try:
            if not in_turn(engine, partial(_recount_some, *behind[-1]), wait=False):
                behind.pop()
        except TurnIsTaken:
            time.sleep(0.02)
        if behind:
            give_way(started)
            if time.monotonic() >= deadline:
                return True
    return False


def cohorts_to_recount(connection: sa.Connection, model: str | None) -> list[tuple[str, date]]:
    query = sa.select(*cohorts.c["model", "cohort", "window_months", "recount_after"])
    rows = connection.execute(query if model is None else query.filter_by(model=model)).all()
    windows = {name: window_of(connection, name) for name in {row.model for row in rows}}
    return [
        (row.model, row.cohort)
        for row in rows
        if row.recount_after is not None or row.window_months != windows[row.model]
    ]


def _recount_some(model: str, month: date, connection: sa.Connection, writes: Writes) -> bool:
    change = BookChange(connection)
    cohort = change.cohorts.get(model, month)
    if cohort.recount_after is None:
        return False
    rest = loans.c.model == model, loans.c.cohort == month, loans.c.seq > cohort.recount_after
    query = DECISIONS_AND_LOANS.where(*rest).order_by(loans.c.seq).limit(ROWS_AT_A_TIME)
    rows = connection.execute(query).all()
    for row in rows:
        change.set_outcome(row, dated_loan(row) or row.has_defaulted)
        cohort.recount_after = row.loan_seq
        if change.is_full:
            break
    else:
        if len(rows) < ROWS_AT_A_TIME:
            cohort.recount_after = None
    change.save(writes)
    return cohort.recount_after is not None
