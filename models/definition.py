"""The definition of default: the event that a version's PD is the probability of."""

from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from riskplane.models.errors import InputError
from riskplane.models.outputs.target import LifetimeOptions
from riskplane.models.parsing.table import SAMPLE_TARGET, SampleCounts, Table
from riskplane.models.policy import Days, Months

SAMPLE_ENDING, SAMPLE_AGE, SAMPLE_ENTRY = "ending", "months_seen", "months_at_entry"
"""The further columns of a sample that was made for curves."""
SAMPLE_TERM = "term"
"""The column that holds the horizon, for credit with no term of its own."""


class DefaultDefinition(BaseModel):
    """A loan is bad if it reaches `bad_days` past due, or is written off, within the window."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    bad_days: Days | None = Field(
        None, description="The days past due that make a loan bad. Omitted: they are not stated."
    )
    window_months: Months = Field(description="The performance window: the horizon of the PD.")
    indeterminate_days: Days | None = Field(
        None, description="A loan that reached these days past due, and is not bad, was left out."
    )

    @model_validator(mode="after")
    def _indeterminate_comes_before_bad(self) -> Self:
        if self.indeterminate_days and self.indeterminate_days >= (self.bad_days or 0):
            raise InputError(
                "`indeterminate_days` needs `bad_days`, and must be fewer",
                field="indeterminate_days",
            )
        return self

    def __str__(self) -> str:
        event = f"{self.bad_days} days past due or written off" if self.bad_days else "In default"
        window = "1 month" if self.window_months == 1 else f"{self.window_months} months"
        sentence = f"{event} within {window} of booking."
        if self.indeterminate_days:
            sentence += f" From {self.indeterminate_days} days past due, a loan is indeterminate."
        return sentence


class SampleOrigin(BaseModel, frozen=True):
    """How a loan history labelled a table of applications."""

    definition: DefaultDefinition
    counts: SampleCounts
    loan_column: str
    date_column: str | None = Field(description="The column for an out-of-time split, if any.")
    term_column: str | None = Field(None, description="It is given if the sample is for curves.")
    from_history: list[str] = Field(description="Further columns, which may never be scored.")
    history: dict[str, JsonValue] = Field(description="How the history was read.")

    @property
    def outcome_options(self) -> dict[str, Any]:
        """The training options that say what the sample's outcomes mean."""
        if self.term_column is None:
            return {"target": SAMPLE_TARGET, "bad_label": 1}
        lifetime = LifetimeOptions(
            months_column=SAMPLE_AGE,
            entry_column=SAMPLE_ENTRY if SAMPLE_ENTRY in self.from_history else None,
            term_column=self.term_column,
            repaid_label="repaid",
            window_months=self.definition.window_months,
        )
        return {"target": SAMPLE_ENDING, "bad_label": "defaulted", "lifetime": lifetime}

    def definition_of(
        self, target: str, lifetime: LifetimeOptions | None
    ) -> DefaultDefinition | None:
        """Return the definition of default that a job with these options learns."""
        if self.term_column and lifetime and target == SAMPLE_ENDING:
            return stated(lifetime.window_months, self.definition.bad_days)
        return self.definition if target == SAMPLE_TARGET else None

    def marked(self, table: Table) -> Table:
        """Return the sample's table with what training must know of it."""
        never_scored = dict.fromkeys(self.from_history, "from the loan history")
        never_scored[self.loan_column] = "the loan's key"
        return replace(table, counts=self.counts, never_scored=never_scored)


def stated(months: int | None, bad_days: int | None) -> DefaultDefinition | None:
    """Return the definition with these parts. There is none without a window."""
    return DefaultDefinition(window_months=months, bad_days=bad_days) if months else None


def over_window(own: DefaultDefinition | None, months: int | None) -> DefaultDefinition | None:
    """Return the definition for outcomes that were labelled over `months`, if that is known."""
    return DefaultDefinition(**dict(own or {}) | {"window_months": months}) if months else own


def as_labelled(
    own: DefaultDefinition | None, labelled: DefaultDefinition | None
) -> DefaultDefinition | None:
    """Return the definition that labelled the outcomes, or `own` where that is not known."""
    if labelled is None or labelled.bad_days is None:
        return over_window(own, labelled.window_months if labelled else None)
    return labelled


def as_recalibrated(
    own: DefaultDefinition | None, labelled: DefaultDefinition | None
) -> DefaultDefinition | None:
    """Calibration counts indeterminate loans as good, and the fit still left them out."""
    if own and labelled and own.bad_days == labelled.bad_days and not labelled.indeterminate_days:
        return over_window(own, labelled.window_months)
    return as_labelled(own, labelled)
