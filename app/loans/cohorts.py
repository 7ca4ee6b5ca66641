"""The stored loans and cohorts, and the outcomes that the loans are back-tested with.

A dated loan's `decisions.defaulted` follows from its history, the definition of default and, if it
ended early, its cohort's age. When either of the last two changes, the cohort is marked, and
`book.recount` goes through it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from riskplane.app.db.tables import decisions, loan_cohorts, loans
from riskplane.app.decisions.grades import GivenGrades
from riskplane.app.loans.history import Standing
from riskplane.app.loans.months import Track, month_of
from riskplane.app.registry.policies import DefinitionInForce
from riskplane.models.evaluation.vintages import Cohort, Loan, months_after
from riskplane.models.outputs.base import GradeBand

NOT_SCORED = GradeBand("Not scored")


class Scored(NamedTuple):
    """The columns of the decision that made a loan."""

    seq: int
    model: str
    grade: str
    policy_version: int
    probability_of_default: float | None
    counteroffer_pd: float | None
    offer_taken: str | None
    taken_on: date | None
    defaulted: bool | None


_COLUMNS = (
    *decisions.c[Scored._fields],
    loans.c.model.label("loans_model"),
    loans.c.seq.label("loan_seq"),
    *loans.c[*Standing._fields, *Track._fields],
)
DECISIONS_AND_LOANS = sa.select(*_COLUMNS).select_from(decisions.outerjoin(loans))
LOANS_AND_DECISIONS = sa.select(*_COLUMNS).select_from(loans.outerjoin(decisions))
_LOAN = len(Scored._fields)
_STANDING, _TRACK = _LOAN + 2, len(Standing._fields)


class StoredLoan(NamedTuple):
    model: str
    decision: Scored | None = None
    """None for a loan that was never scored."""
    seq: int = 0
    """It is 0 for a loan of which nothing has been reported yet."""
    standing: Standing = Standing()
    track: Track = Track()
    loan: Loan | None = None

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "StoredLoan":
        """Read a row of `DECISIONS_AND_LOANS` or `LOANS_AND_DECISIONS`."""
        decision, (model, seq) = Scored._make(row[:_LOAN]), row[_LOAN:_STANDING]
        if not seq:
            return cls(decision.model, decision)
        return cls(model, decision if decision.seq else None, seq, *_dates_in(*row[_STANDING:]))


@lru_cache(maxsize=2**14)  # Many loans share all their dates.
def _dates_in(*columns: Any) -> tuple[Standing, Track, Loan | None]:
    standing, track = Standing(*columns[:_TRACK]), Track(*columns[_TRACK:])
    return standing, track, dated_loan(standing, track)


def read_loans(connection: sa.Connection, query: sa.Executable) -> list[StoredLoan]:
    return list(map(StoredLoan.from_row, connection.execute(query).all()))


@lru_cache(maxsize=2**14)
def dated_loan(standing: Standing, track: Track) -> Loan | None:
    """Return the loan as its cohort counts it. Without a day of booking or default, it is in none.

    Monthly reports date a default only to its month. So such a loan is aged in calendar months, as
    a sample's are: its booking and its default both move to the first of their months.
    """
    booked_on, observed_on, has_defaulted, defaulted_on, closed_on = standing
    first_seen_on, bad_on = track
    if not observed_on or (has_defaulted and not defaulted_on):
        return None
    if first_seen_on:
        booked_on = month_of(min(booked_on or first_seen_on, first_seen_on))
        if defaulted_on or bad_on:
            defaulted_on = month_of(min(filter(None, (defaulted_on, bad_on))))
    return Loan(booked_on, observed_on, defaulted_on, closed_on is not None) if booked_on else None


@dataclass
class StoredCohort:
    model: str
    cohort: date
    counts: Cohort
    """The loans that were scored, which alone are in back-tests."""
    unscored: Cohort
    definition: DefinitionInForce
    recount_after: int | None

    def __post_init__(self) -> None:
        self._reached_when_read = self.counts.reached

    @cached_property
    def everyone(self) -> Cohort:
        return self.counts.plus(self.unscored) if self.unscored.loans else self.counts

    @property
    def is_empty(self) -> bool:
        return not (self.counts.logged or self.unscored.logged)

    def outcome(self, loan: Loan) -> bool | None:
        """A purge takes the loans that ended first, so those that it leaves are no fair sample."""
        if self.counts.purged:
            return None
        return loan.outcome(self.definition.window_months, self._reached_when_read)

    def to_columns(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "cohort": self.cohort,
            "counts": self.counts.model_dump_json(),
            "unscored": self.unscored.model_dump_json() if self.unscored.loans else None,
            **self.definition._asdict(),
            "recount_after": 0 if self.has_aged() else self.recount_after,
        }

    def has_aged(self) -> bool:
        """Say whether, since it was read, its age has crossed the window of a loan that ended."""
        if (window := self.definition.window_months) is None:
            return False
        earlier, later = sorted((self._reached_when_read, self.counts.reached))
        return earlier < later and any(
            min(ages) < window and earlier < months_after(booked, window) <= later
            for booked, ages in self.counts.ended_ages.items()
        )


def read_cohorts(connection: sa.Connection, model: str, **only: date) -> list[StoredCohort]:
    """Return a model's cohorts, oldest first."""
    query = loan_cohorts.select().filter_by(model=model, **only).order_by("cohort")
    return [
        StoredCohort(
            model,
            row.cohort,
            Cohort.model_validate_json(row.counts)
            if row.counts
            else _count_loans(connection, model, row.cohort),
            Cohort.model_validate_json(row.unscored or "{}"),
            DefinitionInForce(row.window_months, row.bad_days),
            row.recount_after,
        )
        for row in connection.execute(query).all()
    ]


def _count_loans(connection: sa.Connection, model: str, cohort: date) -> Cohort:
    counts, theirs = Cohort(), (loans.c.model == model, loans.c.cohort == cohort)
    grades = GivenGrades(connection)
    for one in read_loans(connection, LOANS_AND_DECISIONS.where(*theirs)):
        if one.loan and one.decision:
            counts.count(one.loan, grades.of_loan(one.decision).key, 1)
    return counts
