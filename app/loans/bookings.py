"""Bookings: an offer was taken, which settles the decision that made the loan."""

from datetime import date

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.auth.roles import Caller
from riskplane.app.common.errors import Conflict, Invalid
from riskplane.app.common.request_values import Reference
from riskplane.app.db.locks import Writes
from riskplane.app.db.tables import Row, decisions, loans
from riskplane.app.decisions.changes import LOG_LOCK, amend
from riskplane.app.decisions.channels import is_real_traffic
from riskplane.app.decisions.reading import Record, find_entry, get_decision
from riskplane.app.loans.book import BookChange
from riskplane.app.loans.cohorts import (
    DECISIONS_AND_LOANS,
    LOANS_AND_DECISIONS,
    StoredLoan,
    read_loans,
)
from riskplane.app.loans.history import Observation
from riskplane.app.loans.matching import Match, tidy
from riskplane.app.loans.months import month_of
from riskplane.app.loans.outcomes import EARLIEST, latest_day
from riskplane.app.loans.storing import plan_reports


class Booking(BaseModel, extra="forbid"):
    booked_on: date = Field(description="The day that the loan began.")
    loan: Reference | None = Field(None, description="Its number, which outcomes may then name.")
    correct: bool = Field(False, description="Replace the decision's earlier booking.")


def record_booking(engine: sa.Engine, decision_id: str, booking: Booking, caller: Caller) -> Record:
    """Book a decision, and return it. It is safe to send the same booking again."""
    day, number = booking.booked_on, (booking.loan and tidy(booking.loan)) or None
    if not EARLIEST <= day <= latest_day():
        cause = f"before {EARLIEST.year}" if day < EARLIEST else "still to come"
        raise Invalid(f"`booked_on` is {day}, which is {cause}.", field="booked_on")
    with engine.begin() as connection:
        LOG_LOCK.take(connection)
        row = find_entry(connection, decision_id, caller.confined_to)
        if (row.taken_on, row.loan_number) != (day, number):
            _require_bookable(connection, row, number, booking.correct)
            amend(connection, {row.seq: {"taken_on": day, "loan_number": number}})
            _take_over_loan(connection, row, day, number, caller.confined_to)
            _date_loan(connection, row, day)
            if row.taken_on:  # A first booking is traffic, as its decision was.
                details = {"model": row.model, "decision_id": decision_id}
                audit.record(connection, caller.name, "correct_booking", **details)
        return get_decision(connection, decision_id)


def _require_bookable(
    connection: sa.Connection, row: Row, number: str | None, is_correction: bool
) -> None:
    if not is_real_traffic(row.channel):
        raise Conflict("This applicant was only tried on the dashboard, so there is no offer.")
    if (final := row.reviewed_decision or row.decision) in ("decline", "refer"):
        state = "is a decline" if final == "decline" else "still waits for a review"
        raise Conflict(f"This decision {state}, so there is no offer to take. Approve it first.")
    if row.taken_on and not is_correction:
        named = f", as the loan {row.loan_number!r}" if row.loan_number else ""
        raise Conflict(
            f"This decision was already booked on {row.taken_on}{named}. To replace that, set "
            "`correct`."
        )
    same = decisions.c.model == row.model, decisions.c.loan_number == number
    if number and connection.scalar(sa.select(decisions.c.seq).where(*same)) not in (None, row.seq):
        raise Conflict(f"The loan {number!r} is already booked to another decision.", field="loan")


def _take_over_loan(
    connection: sa.Connection, row: Row, day: date, number: str | None, caller: str | None
) -> None:
    """Give the decision the loan that outcomes had put in the back book, or with another decision.

    By its reference alone, it takes no loan that was booked, or that began at another time.
    """
    query, found = LOANS_AND_DECISIONS.where(loans.c.model == row.model), []
    if number and (found := read_loans(connection, query.where(loans.c.name == number))):
        if caller or row.has_defaulted is not None:
            raise Conflict(f"The back book already has a loan {number!r}.", field="loan")
    elif row.reference and row.has_defaulted is None:
        theirs = query.where(decisions.c.reference == row.reference, decisions.c.taken_on.is_(None))
        if caller:
            found = read_loans(connection, theirs.where(decisions.c.caller == caller))
        else:
            unscored = query.where(loans.c.name == row.reference, loans.c.reference == loans.c.name)
            found = read_loans(connection, theirs) + read_loans(connection, unscored)
        found = [one for one in found if _may_have_begun(one, day)]
    if len(found) != 1:
        return
    [stored], change = found, BookChange(connection)
    [unreported] = read_loans(connection, DECISIONS_AND_LOANS.where(decisions.c.seq == row.seq))
    change.move(stored, None, None)
    change.move(unreported, stored.loan, stored.standing.has_defaulted)
    change.save(writes := Writes())
    writes.make(connection)
    own = {"decision_seq": row.seq, "name": None, "reference": None}
    connection.execute(loans.update().where(loans.c.seq == stored.seq).values(own))


def _may_have_begun(stored: StoredLoan, day: date) -> bool:
    if booked_on := stored.standing.booked_on:
        return month_of(booked_on) == month_of(day)
    return (stored.track.first_seen_on or date.max) >= month_of(day)


def _date_loan(connection: sa.Connection, row: Row, day: date) -> None:
    """Give the day to a loan whose reports had none, or had that of the booking it corrects."""
    [stored] = read_loans(connection, DECISIONS_AND_LOANS.where(decisions.c.seq == row.seq))
    booked_on, observed_on, has_defaulted, defaulted_on, _ = stored.standing
    seen_on = stored.track.first_seen_on
    if seen_on and not booked_on:
        report = Observation(seen_on, day, False, None)
    elif booked_on and observed_on and booked_on == row.taken_on != day:
        if (known_on := seen_on or defaulted_on or observed_on) < month_of(day):
            raise Conflict(f"The loan was already running on {known_on}.", field="booked_on")
        report = Observation(observed_on, day, has_defaulted, defaulted_on)
    else:
        return
    match = Match(row.seq, row.model, row.id, row.version, False, [report])
    plan_reports(connection, writes := Writes(), [match], correct=booked_on is not None)
    writes.make(connection)
