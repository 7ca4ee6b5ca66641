"""Roll rates: how loans move between states of arrears from one month to the next."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from riskplane.models.arrays import Floats, Integers

State = Literal[
    "current", "1-29", "30-59", "60-89", "90-119", "120-149", "150+", "closed", "written_off"
]
STATES: tuple[State, ...] = get_args(State)
CLOSED, WRITTEN_OFF = STATES.index("closed"), STATES.index("written_off")
BUCKET_STARTS = (1, 30, 60, 90, 120, 150)
"""The days past due at which each state of arrears begins."""


class Roll(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    from_: State = Field(alias="from")
    to: State
    loans: int = Field(description="A loan counts once for each pair of months that it rolled in.")
    share: float = Field(description="Of all the rolls from this state.")
    balance: float | None = Field(description="Their balances in the earlier month, if known.")
    balance_share: float | None

    @property
    def direction(self) -> Literal["better", "same", "worse"]:
        """Closing without a write-off is better than any other state."""
        before, after = (-1 if s == "closed" else STATES.index(s) for s in (self.from_, self.to))
        return "same" if before == after else "better" if after < before else "worse"


def bucket_of(days_past_due: ArrayLike) -> Integers:
    """Return the position in `STATES` of an open loan that is this many days past due."""
    return np.searchsorted(BUCKET_STARTS, days_past_due, side="right")


def rolls_of(loans: Integers, balances: Floats | None = None) -> list[Roll]:
    """List the rolls that happened. Each matrix has a row and a column for each of `STATES`."""
    rolls = []
    for before, after in zip(*np.nonzero(loans), strict=True):
        balance = None if balances is None else round(balances[before, after], 2)
        owed = 0 if balances is None else balances[before].sum()
        rolls.append(
            Roll(
                from_=STATES[before],
                to=STATES[after],
                loans=loans[before, after],
                share=loans[before, after] / loans[before].sum(),
                balance=balance,
                balance_share=balance / owed if balance is not None and owed > 0 else None,
            )
        )
    return rolls
