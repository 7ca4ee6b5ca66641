"""Which logged applicants go into a data set: those with an outcome, and those turned down."""

from datetime import date
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from riskplane.app.common.days import Days
from riskplane.app.db.tables import LATEST_DECISION, decisions, loans
from riskplane.models.arrays import Integers

_ROWS_AT_A_TIME = 20_000
_FACTS: dict[str, Any] = {
    "seq": pl.Int64,
    "reference": pl.String,
    "has_outcome": pl.Boolean,
    "is_booked": pl.Boolean,
    "latest": pl.String,
    "created_at": pl.Datetime("us", "UTC"),
}


class Chosen(NamedTuple):
    """Each is decisions' `seq`s, in order."""

    with_outcomes: Integers
    declined: Integers
    too_young: int


def choose(connection: sa.Connection, model: str, days: Days) -> Chosen:
    """The declined are of the same days as the others, so that the two show the rejection rate.

    Someone who applied several times counts once, and not at all if they ever got a loan.
    """
    query = sa.select(
        *decisions.c["seq", "reference"],
        decisions.c.defaulted.is_not(None),
        loans.c.seq.is_not(None),
        LATEST_DECISION,
        decisions.c.created_at,
    ).outerjoin_from(decisions, loans)
    query = query.where(decisions.c.model == model, decisions.c.channel != "dashboard")
    parts = connection.execute(query.execution_options(yield_per=_ROWS_AT_A_TIME)).partitions()
    frames = (pl.DataFrame(list(map(tuple, rows)), _FACTS, orient="row") for rows in parts)
    log = pl.concat([pl.DataFrame(schema=_FACTS), *frames]).sort("seq")

    has_outcome, is_booked = pl.col("has_outcome"), pl.col("is_booked")
    reference, day = pl.col("reference"), pl.col("created_at").dt.date()
    got_a_loan = has_outcome | is_booked | pl.col("latest").eq_missing("approve")
    of_those_days = log.filter(day.is_between(days.since or date.min, days.until or date.max))
    known = of_those_days.filter(has_outcome)
    known_days = known["created_at"].dt.date()
    declined = of_those_days.filter(
        pl.col("latest") == "decline",
        ~got_a_loan,
        ~reference.is_in(log.filter(got_a_loan)["reference"].implode()).fill_null(False),
        day.is_between(pl.lit(known_days.min(), pl.Date), pl.lit(known_days.max(), pl.Date)),
    ).filter(reference.is_null() | reference.is_last_distinct())
    too_young = of_those_days.filter(is_booked, ~has_outcome).height
    return Chosen(known["seq"].to_numpy(), declined["seq"].to_numpy(), too_young)
