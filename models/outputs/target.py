"""The caller's labels, matched to the values of the target column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import not_
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import category_key
from riskplane.models.policy import Months
from riskplane.models.wording import listed

Label = str | bool | int | float
Labels = Label | Annotated[list[Label], Field(min_length=1, max_length=100)]


class LifetimeOptions(BaseModel, frozen=True, extra="forbid"):
    """The target says how each loan ended. One that neither defaulted nor was repaid is open."""

    months_column: str = Field(description="Its age when it ended, or when it was last seen open.")
    term_column: str = Field(description="Its term, in months.")
    repaid_label: Labels = Field(description="The target value, or values, that mean repaid.")
    window_months: Months = Field(description="The PD is that of default within these months.")
    entry_column: str | None = Field(
        None,
        description="Its age when it was first seen. Omitted or blank: it was seen from booking.",
        exclude_if=not_,
    )

    @property
    def columns(self) -> tuple[str, ...]:
        return self.months_column, self.term_column, *filter(None, [self.entry_column])


class TargetOptions(BaseModel):
    """The options of a job that say what the target's values mean."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    target: str = Field(description="The column that holds the outcome.")
    predicts: Literal["loss_rate"] | None = Field(
        None,
        description="Give `loss_rate` if the target is a share from 0 to 1, which takes no labels.",
    )
    bad_label: Labels | None = Field(
        None,
        description="The target value, or values, that mean default. They are never guessed. "
        "A rating model takes none.",
    )
    good_label: Labels | None = Field(
        None,
        description="The target values that mean good. Rows with neither label are then left "
        "out and counted. By default, every value with no other label is good.",
    )
    indeterminate_label: Labels | None = Field(
        None,
        description="Target values that are neither good nor bad. Their rows are left out and "
        "counted.",
    )
    grades: list[Label] | None = Field(
        None,
        min_length=2,
        max_length=30,
        description="A rating's grades from best to worst, in place of `bad_label`.",
    )
    merge_grades: dict[str, Label] = Field(
        {}, description='Rare grades and the grade that each joins, such as {"CC": "CCC"}.'
    )
    lifetime: LifetimeOptions | None = Field(
        None, description="Also fit curves of default and prepayment over each loan's life."
    )


@dataclass(frozen=True)
class Labelling:
    classes: tuple[str, ...]
    """The outcomes' names. Until the caller has given labels, each target value is an outcome."""
    outcomes: Mapping[str, float]
    """The outcome of each target value. A value that is absent here is left out of training."""
    indeterminate: frozenset[str]
    notices: tuple[str, ...] = ()


def matching(label: Label, values: Sequence[str]) -> list[str]:
    """Return the values that a label means.

    Text matches letter for letter. 1, 1.0 and "1" are one label, as are true and "TRUE".
    """
    if isinstance(label, str) and label.strip() in values:
        return [label.strip()]
    key = category_key(label)
    if isinstance(label, str) and any(letter.isalpha() for letter in key):
        return []
    return [value for value in values if category_key(value) == key]


def find_labels(
    option: str, labels: Labels | None, target: str, values: Sequence[str]
) -> frozenset[str]:
    found: set[str] = set()
    for label in [] if labels is None else labels if isinstance(labels, list) else [labels]:
        matches = matching(label, values)
        if not matches:
            raise InputError(
                f"`{option}` '{label}' is not a value of the target '{target}'. "
                f"Its values are {listed(values)}.",
                field=option,
            )
        found.update(matches)
    return frozenset(found)
