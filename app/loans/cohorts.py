"""The stored cohorts, and the outcomes that their loans are back-tested with.

A dated loan's `decisions.defaulted` follows from its dates, the performance window and, if it ended
early, its cohort's age. When either of the last two changes, the cohort is marked, and
`book.recount` goes through it.
"""

from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.tables import decisions, loan_cohorts, loans
from riskplane.app.decisions.grades import GivenGrades
from riskplane.models.evaluation.vintages import Cohort, Loan, months_after

DECISIONS_AND_LOANS = sa.select(
    *decisions.c["seq", "model", "version", "grade", "defaulted"],
    *decisions.c["policy_version", "probability_of_default"],
    loans.c.seq.label("loan_seq"),
    loans.c.undated_at,
    *loans.c["booked_on", "observed_on", "has_defaulted", "defaulted_on", "closed_on"],
).select_from(decisions.outerjoin(loans))


def dated_loan(standing: Any) -> Loan | None:
    """Read the columns of `loans`. One that lacks a day of booking or default is in no cohort."""
    if not standing.booked_on or (standing.has_defaulted and not standing.defaulted_on):
        return None
    is_closed = standing.closed_on is not None
    return Loan(standing.booked_on, standing.observed_on, standing.defaulted_on, is_closed)


@dataclass
class StoredCohort:
    model: str
    cohort: date
    counts: Cohort
    window_months: int | None
    recount_after: int | None

    def __post_init__(self) -> None:
        self._reached_when_read = self.counts.reached

    def outcome(self, loan: Loan) -> bool | None:
        """A purge takes the loans that ended first, so those that it leaves are no fair sample."""
        if self.counts.purged:
            return None
        return loan.outcome(self.window_months, self._reached_when_read)

    def to_columns(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "cohort": self.cohort,
            "counts": self.counts.model_dump_json(),
            "window_months": self.window_months,
            "recount_after": 0 if self._has_aged() else self.recount_after,
        }

    def _has_aged(self) -> bool:
        """Say whether, since it was read, its age has crossed the window of a loan that ended."""
        if (window := self.window_months) is None:
            return False
        earlier, later = sorted((self._reached_when_read, self.counts.reached))
        return any(
            min(ages) < window and earlier < months_after(booked, window) <= later
            for booked, ages in self.counts.ended_ages.items()
        )


def read_cohorts(connection: sa.Connection, model: str, **only: date) -> list[StoredCohort]:
    """Return a model's cohorts, oldest first."""
    query = loan_cohorts.select().filter_by(model=model, **only).order_by("cohort")
    return [
        StoredCohort(
            model,
            cohort,
            Cohort.model_validate_json(counts)
            if counts
            else _count_loans(connection, model, cohort),
            window,
            recount_after,
        )
        for _, cohort, counts, window, recount_after in connection.execute(query).all()
    ]


def _count_loans(connection: sa.Connection, model: str, cohort: date) -> Cohort:
    counts, theirs = Cohort(), (loans.c.model == model, loans.c.cohort == cohort)
    grades = GivenGrades(connection)
    for row in connection.execute(DECISIONS_AND_LOANS.where(*theirs)).all():
        if loan := dated_loan(row):
            counts.count(loan, grades.of(row).key, 1)
    return counts
