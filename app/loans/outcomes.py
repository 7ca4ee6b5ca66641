"""What a lender says became of its loans."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from riskplane.app.common.request_values import Label, Reference
from riskplane.app.loans.history import UNDATED, Observation, Status

_EARLIEST = date(1971, 1, 1)  # before it are the days that systems write for "none"


WhenUnmatched = Annotated[
    Literal["refuse", "skip", "list"],
    Field(
        description="If an outcome matches no decision, or its dates cannot all be true: `refuse` "
        "them all, or `skip` it and record the rest. `list` records nothing, and answers with "
        "those outcomes as CSV. `refuse` still skips as many unknown loans as have been erased."
    ),
]
IsCorrection = Annotated[
    bool,
    Field(
        description="These outcomes overrule what is stored of their loans. Nothing else clears a "
        "stored default."
    ),
]


class Outcome(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision_id: Label | None = None
    model: Label | None = None
    reference: Reference | None = Field(None, description="The lender's own id.")
    defaulted: bool | None = Field(None, description="A dated outcome may leave it out.")
    booked_on: date | None = None
    observed_on: date | None = Field(None, description="The day up to which the outcome is known.")
    defaulted_on: date | None = Field(None, description="The day of its first default, if any.")
    status: Status | None = Field(
        None, description="On the day of observation. A closed loan need not be reported again."
    )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.decision_id is None and self.reference is None:
            raise ValueError("give `decision_id`, or `model` and `reference`")
        if self.defaulted is None and not self.is_dated:
            raise ValueError("give `defaulted`, or `booked_on` and `observed_on`")
        return self

    @property
    def is_dated(self) -> bool:
        return bool(self.booked_on or self.observed_on or self.defaulted_on or self.status)

    def observation(self, latest: date) -> Observation:
        """Raise ValueError, in words that follow the loan's name, if its dates cannot be true."""
        if not self.is_dated:
            return Observation(UNDATED, None, bool(self.defaulted), None)
        booked, defaulted = self.booked_on, self.defaulted_on
        observed = self.observed_on or defaulted
        if self.status and not self.observed_on:
            raise ValueError("has a `status`, but no `observed_on`")
        if booked is None or observed is None:
            raise ValueError(f"has dates, but no `{'observed_on' if booked else 'booked_on'}`")
        if self.status == "written_off" and not defaulted:
            raise ValueError("is written off, but has no `defaulted_on`")
        if self.defaulted not in (None, defaulted is not None):
            raise ValueError(
                "is given as good, but has a `defaulted_on`"
                if defaulted
                else "is given as defaulted, but has no `defaulted_on`"
            )
        if booked < _EARLIEST:
            raise ValueError(f"was booked on {booked}, which is before {_EARLIEST.year}")
        if defaulted and defaulted < booked:
            raise ValueError(f"defaulted on {defaulted}, before it was booked on {booked}")
        if observed < booked:
            raise ValueError(f"was observed on {observed}, before it was booked on {booked}")
        if defaulted and defaulted > observed:
            raise ValueError(f"defaulted on {defaulted}, after it was observed on {observed}")
        if observed > latest:
            raise ValueError(f"was observed on {observed}, which is still to come")
        day = self.observed_on or UNDATED
        return Observation(day, booked, defaulted is not None, defaulted, self.status)


class Outcomes(BaseModel, extra="forbid"):
    outcomes: list[Outcome] = Field(max_length=100_000)
    model: Label | None = Field(None, description="For outcomes that name none.")
    unmatched: WhenUnmatched = "refuse"
    correct: IsCorrection = False
