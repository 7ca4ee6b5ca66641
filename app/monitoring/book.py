"""Changing what is known of the loans, in turns so short that scoring hardly waits."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.engine import upsert
from riskplane.app.db.tables import Row, decisions, loans
from riskplane.app.monitoring.cohorts import OpenCohorts, window_of
from riskplane.app.monitoring.pacing import DAYS_AT_A_TIME, ROWS_AT_A_TIME, give_way
from riskplane.app.monitoring.tables import cohorts
from riskplane.app.monitoring.turns import TurnIsTaken, Writes, in_turn
from riskplane.app.monitoring.upkeep import set_outcomes, withdraw
from riskplane.models.evaluation.vintages import Loan

# What one turn may write, and how much of that each kind of change takes.
_A_TURN, _AN_OBSERVATION, _A_LOAN, _AN_OUTCOME, _A_STATEMENT = 600, 1, 3, 3, 10

_STATE = sa.select(
    *decisions.c["seq", "model", "version", "grade", "created_at", "defaulted"],
    *loans.c["booked_on", "observed_on", "defaulted_on"],
).select_from(decisions.outerjoin(loans))

Reported = Loan | bool
"""A dated outcome, or only whether the loan defaulted."""


@dataclass(frozen=True)
class Stored:
    by_version: Counter[int] = field(default_factory=Counter)
    defaults: int = 0
    corrected: int = 0
    outdated: int = 0
    """Left out, since the loan had been observed later."""


def store_outcomes(
    engine: sa.Engine,
    reported: Mapping[int, Reported],
    audit: Callable[[sa.Connection, Stored], object],
) -> Iterator[Stored]:
    """By `seq`. Yields all that is stored after each transaction, in which `audit` was told it."""
    seqs, done, size, stored = sorted(reported), 0, _A_TURN, Stored()

    def plan(connection: sa.Connection, writes: Writes) -> tuple[int, Stored]:
        wanted, change = seqs[done : done + size], _Change(connection)
        so_far, taken = replace(stored, by_version=stored.by_version.copy()), len(wanted)
        for row in connection.execute(
            _STATE.where(decisions.c.seq.in_(wanted)).order_by(decisions.c.seq)
        ).all():
            so_far = change.report(row, reported[row.seq], so_far)
            if change.is_full:
                taken = wanted.index(row.seq) + 1
                break
        change.save(writes)
        writes.call(lambda connection: audit(connection, so_far))
        return taken, so_far

    while done < len(seqs):
        started = time.monotonic()
        taken, stored = in_turn(engine, plan)
        yield stored
        done, size = done + taken, min(2 * taken, _A_TURN)
        if done < len(seqs):
            give_way(started)


def forget(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Take decisions out of the summaries, and their loans out of the book, to delete them."""
    withdraw(connection, condition)
    theirs = sa.select(decisions.c.seq).where(condition)
    opened = OpenCohorts(connection)
    for row in connection.execute(_STATE.where(condition)).all():
        if loan := _loan_of(row):
            opened.get(row.model, loan.cohort).replace(loan, None, row.grade)
    opened.save(writes := Writes())
    writes.make(connection)
    connection.execute(loans.delete().where(loans.c.seq.in_(theirs)))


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
    change = _Change(connection)
    cohort = change.cohorts.get(model, month)
    if cohort.recount_after is None:
        return False
    rest = loans.c.model == model, loans.c.cohort == month, loans.c.seq > cohort.recount_after
    rows = connection.execute(_STATE.where(*rest).order_by(loans.c.seq).limit(ROWS_AT_A_TIME)).all()
    for row in rows:
        change.set_outcome(
            row, cohort.outcome(Loan(row.booked_on, row.observed_on, row.defaulted_on))
        )
        cohort.recount_after = row.seq
        if change.is_full:
            break
    else:
        if len(rows) < ROWS_AT_A_TIME:
            cohort.recount_after = None
    change.save(writes)
    return cohort.recount_after is not None


def _loan_of(row: Row) -> Loan | None:
    return row.booked_on and Loan(row.booked_on, row.observed_on, row.defaulted_on)


class _Change:
    """One turn's. It takes rows of `_STATE`."""

    def __init__(self, connection: sa.Connection) -> None:
        self.cohorts = OpenCohorts(connection)
        self._connection = connection
        self._observed: defaultdict[date, list[int]] = defaultdict(list)
        self._loans: list[dict[str, Any]] = []
        self._outcomes: dict[int, bool | None] = {}
        self._days: set[tuple[int, date]] = set()
        self._work = 0

    @property
    def is_full(self) -> bool:
        return self._work >= _A_TURN or len(self._days) >= DAYS_AT_A_TIME

    def report(self, row: Row, new: Reported, so_far: Stored) -> Stored:
        old = _loan_of(row)
        if old and isinstance(new, Loan) and new.observed_on < old.observed_on:
            return replace(so_far, outdated=so_far.outdated + 1)
        if old and isinstance(new, bool):  # it keeps its dates; a default with none never matches
            new = old if new else old._replace(defaulted_on=None)
        if isinstance(new, Loan):
            self._date(row, old, new)
        else:
            self.set_outcome(row, new)
        was, is_bad = _defaulted(old or row.defaulted), _defaulted(new)
        # A dated loan that was good and has since defaulted is news, and no correction.
        is_news = old and isinstance(new, Loan) and (new.defaulted_on or date.min) > old.observed_on
        so_far.by_version[row.version] += 1
        if is_bad or was:
            corrected = so_far.corrected + (was not in (None, is_bad) and not is_news)
            return replace(so_far, defaults=so_far.defaults + bool(is_bad), corrected=corrected)
        return so_far

    def set_outcome(self, row: Row, outcome: bool | None) -> None:
        if outcome != row.defaulted:
            self._outcomes[row.seq] = outcome
            self._days.add((row.version, row.created_at.date()))
            self._work += _AN_OUTCOME

    def save(self, writes: Writes) -> None:
        for day, seqs in self._observed.items():
            writes.execute(loans.update().where(loans.c.seq.in_(seqs)).values(observed_on=day))
        writes.execute(upsert(self._connection, loans), self._loans)
        self.cohorts.save(writes)
        set_outcomes(self._connection, writes, self._outcomes)

    def _date(self, row: Row, old: Loan | None, new: Loan) -> None:
        cohort = self.cohorts.get(row.model, new.cohort)
        if old and old.cohort != new.cohort:
            self.cohorts.get(row.model, old.cohort).replace(old, None, row.grade)
            old = None
        cohort.replace(old, new, row.grade)
        self.set_outcome(row, cohort.outcome(new))
        if not old or old._replace(observed_on=new.observed_on) != new:
            place = {"seq": row.seq, "model": row.model, "cohort": new.cohort}
            self._loans.append(place | new._asdict())
            self._work += _A_LOAN
        elif old != new:  # as for most loans, every month
            self._work += _AN_OBSERVATION if new.observed_on in self._observed else _A_STATEMENT
            self._observed[new.observed_on].append(row.seq)


def _defaulted(outcome: Reported | None) -> bool | None:
    return outcome.defaulted_on is not None if isinstance(outcome, Loan) else outcome
