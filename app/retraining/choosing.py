"""Which logged applicants go into a data set: those with an outcome, and those turned down."""

from datetime import date
from typing import Any, NamedTuple, Self

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, model_validator

from riskplane.app.db.tables import LATEST_DECISION, decisions, loans
from riskplane.app.decisions.reading import DecisionFilter
from riskplane.models.arrays import Integers

_ROWS_AT_A_TIME = 20_000
_FACTS: dict[str, Any] = {
    "seq": pl.Int64,
    "reference": pl.String,
    "has_outcome": pl.Boolean,
    "is_booked": pl.Boolean,
    "latest": pl.String,
    "is_wanted": pl.Boolean,
    "created_at": pl.Datetime("us", "UTC"),
}


class Days(BaseModel, extra="forbid"):
    since: date | None = Field(None, description="The first day of decision, in UTC.")
    until: date | None = Field(None, description="The last.")

    @model_validator(mode="after")
    def _are_in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"`since` ({self.since}) is after `until` ({self.until})")
        return self


class Chosen(NamedTuple):
    """Each is decisions' `seq`s, in order."""

    with_outcomes: Integers
    declined: Integers
    too_young: int


def choose(connection: sa.Connection, model: str, days: Days) -> Chosen:
    """The declined are of the same days as the others, so that the two show the rejection rate.

    Someone who applied several times counts once, and not at all if they ever got a loan.
    """
    wanted = DecisionFilter(model=model, since=days.since, until=days.until).conditions()
    query = sa.select(
        *decisions.c["seq", "reference"],
        decisions.c.defaulted.is_not(None),
        loans.c.seq.is_not(None),
        LATEST_DECISION,
        sa.and_(*wanted),
        decisions.c.created_at,
    ).outerjoin_from(decisions, loans)
    query = query.where(decisions.c.model == model, decisions.c.channel != "dashboard")
    parts = connection.execute(query.execution_options(yield_per=_ROWS_AT_A_TIME)).partitions()
    frames = (pl.DataFrame(list(map(tuple, rows)), _FACTS, orient="row") for rows in parts)
    log = pl.concat([pl.DataFrame(schema=_FACTS), *frames]).sort("seq")

    has_outcome, is_booked, reference = (
        pl.col("has_outcome"),
        pl.col("is_booked"),
        pl.col("reference"),
    )
    got_a_loan = has_outcome | is_booked | pl.col("latest").eq_missing("approve")
    of_those_days = log.filter("is_wanted")
    known = of_those_days.filter(has_outcome)
    day, known_days = pl.col("created_at").dt.date(), known["created_at"].dt.date()
    declined = of_those_days.filter(
        pl.col("latest") == "decline",
        ~got_a_loan,
        ~reference.is_in(log.filter(got_a_loan)["reference"].implode()).fill_null(False),
        day.is_between(pl.lit(known_days.min(), pl.Date), pl.lit(known_days.max(), pl.Date)),
    ).filter(reference.is_null() | reference.is_last_distinct())
    too_young = of_those_days.filter(is_booked, ~has_outcome).height
    return Chosen(known["seq"].to_numpy(), declined["seq"].to_numpy(), too_young)
