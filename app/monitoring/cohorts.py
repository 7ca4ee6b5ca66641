"""The stored cohorts, and the outcomes that their loans are back-tested with.

A dated loan's `decisions.defaulted` follows from its dates, its cohort's age and the performance
window. When either of those two changes, the cohort is marked, and `book.recount` goes through it.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import sqlalchemy as sa

from riskplane.app.db.engine import upsert
from riskplane.app.monitoring.tables import cohorts
from riskplane.app.monitoring.turns import Writes
from riskplane.app.registry.policies import get_policy
from riskplane.models.evaluation.vintages import Cohort, Loan, months_after


@dataclass
class StoredCohort:
    model: str
    cohort: date
    counts: Cohort
    window_months: int | None
    recount_after: int | None

    def outcome(self, loan: Loan) -> bool | None:
        return self.counts.outcome(loan, self.window_months)

    def follow(self, window_months: int | None) -> None:
        if window_months != self.window_months:
            self.window_months, self.recount_after = window_months, 0

    def replace(self, leaving: Loan | None, joining: Loan | None, grade: str) -> None:
        before, was_empty = self._matured_until(), not self.counts.loans
        for loan, times in ((leaving, -1), (joining, 1)):
            if loan:
                self.counts.count(loan, grade, times)
        if not was_empty and self._matured_until() != before:
            self.recount_after = 0

    def _matured_until(self) -> date | None:
        """Its latest observation, as far as that bears on which of its loans are old enough."""
        if self.window_months is None:
            return None
        first, following = (months_after(self.cohort, self.window_months + n) for n in (0, 1))
        return min(max(self.counts.observed_until, first - timedelta(1)), following - timedelta(1))


def read_cohorts(connection: sa.Connection, model: str, **only: date) -> list[StoredCohort]:
    """Oldest first."""
    rows = connection.execute(cohorts.select().filter_by(model=model, **only).order_by("cohort"))
    return [
        StoredCohort(model, cohort, Cohort.model_validate_json(counts), window, recount_after)
        for _, cohort, counts, window, recount_after in rows
    ]


def window_of(connection: sa.Connection, model: str) -> int | None:
    return get_policy(connection, model).policy.performance_window_months


class OpenCohorts:
    """Those that one turn changes, each under the window that is in force."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._open: dict[tuple[str, date], StoredCohort] = {}
        self._windows: dict[str, int | None] = {}

    def get(self, model: str, cohort: date) -> StoredCohort:
        if (model, cohort) not in self._open:
            if model not in self._windows:
                self._windows[model] = window_of(self._connection, model)
            new = StoredCohort(model, cohort, Cohort(), self._windows[model], None)
            [found] = read_cohorts(self._connection, model, cohort=cohort) or [new]
            found.follow(self._windows[model])
            self._open[model, cohort] = found
        return self._open[model, cohort]

    def save(self, writes: Writes) -> None:
        kept = []
        for one in self._open.values():
            if one.counts.loans:
                kept.append(vars(one) | {"counts": one.counts.model_dump_json()})
            else:
                writes.execute(cohorts.delete().filter_by(model=one.model, cohort=one.cohort))
        writes.execute(upsert(self._connection, cohorts), kept)
