"""The live book month by month: roll rates, early arrears by vintage, and loss in money."""

from collections import Counter, defaultdict
from datetime import date
from typing import Literal

import numpy as np
import sqlalchemy as sa
from pydantic import Field

from riskplane.app.db.tables import Row, loan_months
from riskplane.app.loans.months import NO_COHORT, UNKNOWN
from riskplane.app.monitoring.vintages import cohort_name
from riskplane.app.monitoring.window import Period
from riskplane.app.registry.versions import get_model
from riskplane.models.evaluation.rolls import CLOSED, STATES, Roll, rolls_of
from riskplane.models.evaluation.vintages import whole_months
from riskplane.models.metrics.results import Result, ratio

EARLY_MONTHS = 12
_LATE = STATES.index("30-59")
_SUMS = [column.name for column in loan_months.c if not column.primary_key]


class Rolls(Result):
    model: str
    loans: int = Field(description="All that have been reported monthly, in any period.")
    rolls: list[Roll]


class WhichArrears(Period):
    by: Literal["month", "quarter"] = "month"


class Losses(Result):
    written_off: int = Field(description="The loans that were written off.")
    loss: float = Field(description="What they then owed, before any recoveries.")
    unvalued: int = Field(description="Those of them with no known balance, which `loss` lacks.")


class BookMonth(Losses):
    month: str
    loans: int = Field(description="The open loans whose days past due are known.")
    late_loans: int = Field(description="Those of them that are 30 or more days past due.")
    balance: float
    late_balance: float


class CohortArrears(Losses):
    cohort: str
    loans: int
    early_arrears: list[float | None] = Field(
        description="At month 1 to 12 since booking, the share of its open loans that were 30 or "
        "more days past due. Null if none was reported at that age."
    )


class Arrears(Losses):
    model: str
    months: list[BookMonth] = Field(description="Oldest first, from `since` to `until`.")
    vintages: list[CohortArrears] = Field(description="Oldest first, over their whole lives.")


def rolls(connection: sa.Connection, model: str, period: Period) -> Rolls:
    """Count the rolls into the months of the period."""
    loans, cents = np.zeros((2, len(STATES), len(STATES)), dtype=object)
    everyone = 0
    for row in _totals(connection, model, "month", "earlier_state", "state"):
        everyone += int(row.new_loans)
        if UNKNOWN not in (row.earlier_state, row.state) and _is_within(row.month, period):
            loans[row.earlier_state, row.state] += int(row.loans)
            cents[row.earlier_state, row.state] += int(row.earlier_cents)
    balances = (cents / 100).astype(np.float64) if cents.any() else None
    return Rolls(model=model, loans=everyone, rolls=rolls_of(loans.astype(np.int64), balances))


def arrears(connection: sa.Connection, model: str, which: WhichArrears) -> Arrears:
    months: defaultdict[date, Counter[str]] = defaultdict(Counter)
    cohorts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in _totals(connection, model, "cohort", "month", "state"):
        sums = {name: int(getattr(row, name)) for name in _SUMS}
        is_open, is_late = UNKNOWN < row.state < CLOSED, _LATE <= row.state < CLOSED
        for name in ("loans", "cents"):
            sums |= {f"open_{name}": is_open * sums[name], f"late_{name}": is_late * sums[name]}
        if _is_within(row.month, which):
            months[row.month].update(sums)
        if row.cohort != NO_COHORT:
            age = whole_months(row.cohort, row.month)
            at_age = {f"open at {age}": sums["open_loans"], f"late at {age}": sums["late_loans"]}
            cohorts[cohort_name(row.cohort, which.by)].update(sums | at_age)
    in_all: Counter[str] = Counter()
    for own in months.values():
        in_all.update(own)
    return Arrears(
        model=model,
        **dict(_losses(in_all)),
        months=[
            BookMonth(
                month=f"{month:%Y-%m}",
                loans=own["open_loans"],
                late_loans=own["late_loans"],
                balance=own["open_cents"] / 100,
                late_balance=own["late_cents"] / 100,
                **dict(_losses(own)),
            )
            for month, own in sorted(months.items())
        ],
        vintages=[
            CohortArrears(
                cohort=name,
                loans=own["new_loans"],
                early_arrears=[
                    ratio(own[f"late at {age}"], own[f"open at {age}"])
                    for age in range(1, EARLY_MONTHS + 1)
                ],
                **dict(_losses(own)),
            )
            for name, own in sorted(cohorts.items())
        ],
    )


def _totals(connection: sa.Connection, model: str, *keys: str) -> list[Row]:
    get_model(connection, model)
    sums = (sa.func.sum(loan_months.c[name]).label(name) for name in _SUMS)
    query = sa.select(*loan_months.c[keys], *sums).filter_by(model=model).group_by(*keys)
    return list(connection.execute(query))


def _is_within(month: date, period: Period) -> bool:
    return (period.first_day or date.min) <= month <= (period.last_day or date.max)


def _losses(sums: Counter[str]) -> Losses:
    loss = sums["loss_cents"] / 100
    return Losses(written_off=sums["write_offs"], loss=loss, unvalued=sums["unvalued"])
