"""How a probability of default becomes a score, a grade and a decision."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from operator import not_
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails

from riskplane.models.arrays import Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.fields import schema
from riskplane.models.fields.declared import PolicyInput, input_fields
from riskplane.models.parsing.spelling import category_key
from riskplane.models.wording import listed

Decision = Literal["approve", "refer", "decline"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)
APPROVE, REFER, DECLINE = range(len(DECISIONS))
"""Positions in `DECISIONS`, from the best outcome to the worst."""
Arm = Literal["control", "test"]


def not_a_boolean(value: object) -> object:
    if isinstance(value, bool):  # `true` would be a cut-off of 1, which approves everyone
        raise ValueError("must be a number")
    return value


Number = Annotated[float, BeforeValidator(not_a_boolean)]
Probability = Annotated[float, Field(ge=0, le=1), BeforeValidator(not_a_boolean)]
Days = Annotated[int, Field(ge=1, le=3_650), BeforeValidator(not_a_boolean)]
Months = Annotated[int, Field(ge=1, le=120), BeforeValidator(not_a_boolean)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class PointsScale(_Settings):
    """score = offset + factor ln((1 - PD) / PD), so a higher score is always safer."""

    base_score: Number = Field(600, ge=-1e6, le=1e6, title="Base score")
    base_odds: Number = Field(50, ge=1e-6, le=1e6, title="Good loans per default at that score")
    points_to_double_odds: Number = Field(20, ge=0.01, le=1e4, title="Points to double the odds")

    @cached_property
    def factor(self) -> float:
        return self.points_to_double_odds / math.log(2)

    @cached_property
    def offset(self) -> float:
        return self.base_score - self.factor * math.log(self.base_odds)

    @property
    def in_words(self) -> str:
        return (
            f"{self.base_score:g} points at odds of {self.base_odds:g} to 1, and "
            f"{self.points_to_double_odds:g} more to double them"
        )

    def score(self, log_odds_of_default: float) -> float:
        """Return the points, unrounded, for the natural log of the odds of default."""
        return self.offset - self.factor * log_odds_of_default


class Grade(_Settings):
    name: str = Field(min_length=1, max_length=40, pattern=r"^[^\x00-\x1f]+$")
    max_pd: Probability


class Wording(_Settings):
    """An analyst's own code and sentence. What is left out keeps its default."""

    code: str | None = Field(None, min_length=1, max_length=40, title="Code")
    text: str | None = Field(None, min_length=1, max_length=300, title="Sentence")


class ReasonWording(Wording):
    """The wording of one field's reason. Null and special codes have their own, or the default."""

    when_missing: Wording | None = Field(None, description="For null.", exclude_if=not_)
    when_value: dict[Annotated[str, Field(max_length=1_000)], Wording] = Field(
        {}, description="By special code, number or category.", max_length=1_000, exclude_if=not_
    )

    def cases(self) -> Iterator[tuple[str, Wording]]:
        """Yield each wording, after the words that say when it is used."""
        yield "", self
        if self.when_missing:
            yield " when missing", self.when_missing
        for value, wording in self.when_value.items():
            yield f" when {value!r}", wording


MOST_RULES = 200
MOST_TERMS = 20
UNCHECKED = "UNCHECKED"
"""The reason code of a referral for an expression that could not be evaluated."""

_Place = tuple[str | int, ...]
_ONE_LINE = r"^[^\x00-\x1f]+$"
_Name = Annotated[str, Field(min_length=1, max_length=100, pattern=_ONE_LINE)]
_Expression = Annotated[str, Field(max_length=10_000, coerce_numbers_to_str=True)]
"""The expression language has a lower limit, whose refusal points to the place."""


_Alias = Annotated[str, Field(max_length=40, pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]


class BorrowedVersion(_Settings):
    """A stored version whose outputs the strategy reads. Its own policy plays no part."""

    model: _Name
    version: Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(not_a_boolean)]


class NamedValue(_Settings):
    name: _Name
    expression: _Expression


class Rule(_Settings):
    code: str = Field(min_length=1, max_length=40, pattern=_ONE_LINE)
    when: _Expression
    decision: Literal["decline", "refer"]
    text: str = Field(min_length=1, max_length=300, pattern=_ONE_LINE)
    """The reason, as the applicant will read it."""
    reasons_from: _Alias | None = Field(
        None,
        description="A borrowed model, whose reasons are given in place of `text`.",
        exclude_if=not_,
    )


class Segment(_Settings):
    """Applicants who have their own cut-offs. One that is not set is the policy's."""

    name: _Name
    when: _Expression
    approve_max_pd: Probability | None = None
    decline_above_pd: Probability | None = None


class TermsRow(_Settings):
    when: _Expression = "true"
    set: dict[_Name, _Expression] = Field(min_length=1, max_length=MOST_TERMS)


class CounterOffer(_Settings):
    set: dict[_Name, _Expression] = Field(
        min_length=1, max_length=10, description="New values for what the applicant sent."
    )


STRATEGY = ("models", "inputs", "values", "rules", "segments", "terms", "counteroffers")
"""The settings that must fit a version's fields."""
DECIDING = ("cost_ratio", "approve_max_pd", "decline_above_pd", *STRATEGY)
"""The settings that an experiment may change. Its arms share the rest, so that they compare."""


class Experiment(_Settings):
    """A changed policy, which decides for a stable share of the applicants."""

    name: str = Field(max_length=60, pattern=r"^\w([\w .-]*\w)?$")
    share: Probability
    policy: dict[str, Any] = Field(description="The settings that differ in the test arm.")


_ReviewCode = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=40, pattern=r"^[^\x00-\x1f:]+$")
]
_Sentence = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300, pattern=_ONE_LINE)
]
_Paragraph = Annotated[str, Field(max_length=4_000, pattern=r"^[^\x00]*$")]


class NoticeTexts(_Settings):
    """The lender's fixed texts. One that is null shows as a gap, and an empty one is left out."""

    creditor: _Paragraph | None = Field(None, title="Creditor's name and address")
    action: _Paragraph | None = Field(None, title="Statement of the action taken")
    equal_credit: _Paragraph | None = Field(None, title="Equal credit opportunity statement")
    regulator: _Paragraph | None = Field(None, title="Regulator's name and address")
    bureau: _Paragraph | None = Field(None, title="Credit bureau, and the applicant's rights")


class CreditScoreSettings(_Settings):
    """Which columns hold the bureau's score. A part that is not set shows as a gap."""

    score: _Name | None = Field(None, title="Credit score")
    date: _Name | None = Field(None, title="Date of the score")
    key_factors: tuple[_Name, ...] = Field((), max_length=10, title="Key factors")
    lowest: Number | None = Field(None, title="Lowest")
    highest: Number | None = Field(None, title="Highest")
    source: _Paragraph | None = Field(None, title="Source of the score")

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.lowest is not None and self.highest is not None and self.lowest >= self.highest:
            raise ValueError("`lowest` must be below `highest`")
        return self


class OfferWording(_Settings):
    """How a notice writes one changed value or term of a counter-offer."""

    label: _Sentence | None = Field(None, title="Label")
    unit: _Sentence | None = Field(None, title="Unit", description="Such as $, % or months.")
    left_out: bool = Field(False, title="Leave it out")
    categories: dict[_Sentence, _Sentence] = Field(
        {},
        max_length=1_000,
        title="Labels of categories",
        description="What the applicant reads for each. Any other is printed as it is sent.",
        exclude_if=not_,
    )

    def label_of(self, category: str) -> str:
        labels = {category_key(code): label for code, label in self.categories.items()}
        return labels.get(category_key(category), category)


class NoticeSettings(NoticeTexts):
    addressee: tuple[_Name, ...] = Field(
        (), max_length=10, title="Addressee", description="The inputs that hold each line."
    )
    credit_score: CreditScoreSettings | None = Field(None, title="Credit score disclosure")
    acceptance: _Paragraph = Field(
        "To accept this offer, please contact us.", title="How to accept a counter-offer"
    )
    offer: dict[_Name, OfferWording] = Field({}, max_length=200, title="Wording of an offer")


LimitedRole = Literal["underwriter", "approver"]
_Leeway = Annotated[Number, Field(ge=0)]


class TermLimit(_Settings):
    """The values of a term that a reviewer may approve. With nothing set, that is any."""

    lowest: Number | None = Field(None, title="Lowest")
    highest: Number | None = Field(None, title="Highest")
    most_below: _Leeway | None = Field(None, title="Most below the table's")
    most_above: _Leeway | None = Field(None, title="Most above the table's")

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.lowest is not None and self.highest is not None and self.lowest > self.highest:
            raise ValueError("`lowest` is above `highest`")
        return self


_DEFAULT_GRADES = tuple(
    Grade(name=name, max_pd=max_pd)
    for name, max_pd in zip("ABCDEFG", (0.02, 0.05, 0.10, 0.17, 0.30, 0.50, 1.0), strict=True)
)


# Each setting is declared here alone. The API's change body and the form follow from it.
class Policy(_Settings):
    """The points scale, grades, cut-offs, strategy and wording under which a model decides."""

    scale: PointsScale = Field(PointsScale(), title="Points scale")
    grades: tuple[Grade, ...] = Field(_DEFAULT_GRADES, min_length=1, max_length=50, title="Grades")
    cost_ratio: Number = Field(
        5,
        gt=0,
        le=1e6,
        title="Cost ratio",
        description="What a default costs, in earnings of one good loan.",
    )
    approve_max_pd: Probability | None = Field(
        None,
        title="Approve up to a PD of",
        description="Those between the cut-offs are referred. Not set: no refer band.",
    )
    decline_above_pd: Probability | None = Field(
        None,
        title="Decline above a PD of",
        description="Not set: where a loan breaks even, at 1 / (1 + the cost ratio).",
    )
    performance_window_months: Months | None = Field(
        None,
        title="Performance window, in months",
        description="The PD's horizon, such as 12. Back-tests count a dated loan once it is that "
        "old. Not set: the live version's own window, if it has one.",
    )
    bad_days: Days | None = Field(
        None,
        title="Bad from, in days past due",
        description="From this many days past due, such as 90, a loan is in default. Not set: the "
        "live version's own days, if it has any.",
    )
    reasons: dict[str, ReasonWording] = Field({}, title="Reasons", description="Wording, by field.")
    models: dict[_Alias, BorrowedVersion] = Field(
        {}, max_length=5, title="Borrowed models", description="Other versions, by alias."
    )
    inputs: dict[_Name, PolicyInput] = Field(
        {}, max_length=100, title="Inputs", description="Sent with the applicant, and not scored."
    )
    values: tuple[NamedValue, ...] = Field(
        (), max_length=100, title="Values", description="Each may use those before it."
    )
    rules: tuple[Rule, ...] = Field((), max_length=MOST_RULES, title="Rules")
    segments: tuple[Segment, ...] = Field(
        (), max_length=50, title="Segments", description="The first that matches applies."
    )
    terms: tuple[TermsRow, ...] = Field(
        (), max_length=200, title="Terms", description="The first row that matches applies."
    )
    counteroffers: tuple[CounterOffer, ...] = Field(
        (), max_length=5, title="Counter-offers", description="Tried in order, on a decline."
    )
    experiment: Experiment | None = Field(None, title="Experiment")
    notice: NoticeSettings = Field(NoticeSettings(), title="Notice")
    review_reasons: dict[_ReviewCode, _Sentence] = Field(
        {},
        max_length=200,
        title="Reasons for reviewers",
        description="Sentences, by code, for reasons that only a person can find.",
    )
    review_limits: dict[LimitedRole, Annotated[dict[_Name, TermLimit], Field(max_length=50)]] = (
        Field({}, title="Limits for reviewers", description="By role, and then by term.")
    )

    @property
    def has_strategy(self) -> bool:
        """Whether either arm has one."""
        return any(getattr(arm, name) for arm in self.arms for name in STRATEGY)

    @property
    def input_fields(self) -> dict[str, schema.Field]:
        """The inputs of either arm."""
        return input_fields({n: one for arm in self.arms[::-1] for n, one in arm.inputs.items()})

    def of_arm(self, arm: Arm | None) -> "Policy":
        """Return the policy that decides in one arm of the experiment. It has no experiment."""
        if self.experiment is None:
            return self
        change = self.experiment.policy if arm == "test" else {}
        return Policy.model_validate(self.model_dump() | change | {"experiment": None})

    @property
    def arms(self) -> list["Policy"]:
        """The policy of each arm, the control's first. With no experiment there is one."""
        return [self.of_arm(arm) for arm in get_args(Arm)] if self.experiment else [self]

    @property
    def borrowed(self) -> list[BorrowedVersion]:
        """The versions that either arm borrows."""
        return list(dict.fromkeys(one for arm in self.arms for one in arm.models.values()))

    @property
    def giving_reasons(self) -> list[BorrowedVersion]:
        """The borrowed versions whose reasons a rule of either arm gives."""
        found = (
            arm.models[r.reasons_from] for arm in self.arms for r in arm.rules if r.reasons_from
        )
        return list(dict.fromkeys(found))

    @property
    def term_names(self) -> list[str]:
        """The terms that either arm's table can set."""
        return list(dict.fromkeys(n for arm in self.arms for row in arm.terms for n in row.set))

    def cutoffs_of(self, segment: Segment | None) -> tuple[float, float]:
        """Return the highest PD that is approved, and the highest that is not declined."""
        if segment is None:
            return self.approve_cutoff, self.decline_cutoff
        decline = (
            self.decline_cutoff if segment.decline_above_pd is None else segment.decline_above_pd
        )
        if segment.approve_max_pd is not None:
            return segment.approve_max_pd, decline
        return min(decline, 1 if self.approve_max_pd is None else self.approve_max_pd), decline

    @cached_property
    def decline_cutoff(self) -> float:
        if self.decline_above_pd is not None:
            return self.decline_above_pd
        # A loan breaks even where PD * cost_ratio = 1 - PD.
        return 1 / (1 + self.cost_ratio)

    @cached_property
    def approve_cutoff(self) -> float:
        return self.decline_cutoff if self.approve_max_pd is None else self.approve_max_pd

    @cached_property
    def _grade_limits(self) -> list[float]:
        return [grade.max_pd for grade in self.grades]

    def grade_each(self, pds: Floats) -> Integers:
        """Return each PD's position in `grades`."""
        return np.searchsorted(self._grade_limits, pds)

    def decide_each(self, pds: Floats) -> Integers:
        """Return each PD's position in `DECISIONS`. One at a cut-off gets the better outcome."""
        return np.searchsorted([self.approve_cutoff, self.decline_cutoff], pds)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.approve_cutoff > self.decline_cutoff:
            raise InputError(
                f"`approve_max_pd` is above the decline cut-off: "
                f"{self.approve_cutoff * 100:g}% against {self.decline_cutoff * 100:g}%",
                field="approve_max_pd",
            )
        limits = self._grade_limits
        if limits[-1] != 1 or any(better >= worse for better, worse in pairwise(limits)):
            raise InputError(
                "`grades` must have rising `max_pd` values, the last of them 100%", field="grades"
            )
        if len({grade.name for grade in self.grades}) < len(self.grades):
            raise InputError("`grades` must have different names", field="grades")
        return self

    @model_validator(mode="after")
    def _strategy_is_consistent(self) -> Self:
        faults = [
            InitErrorDetails(type="value_error", loc=place, input=None, ctx={"error": cause})
            for place, cause in self._inconsistencies()
        ]
        if faults:  # A ValueError could not say which setting is at fault.
            raise ValidationError.from_exception_data(type(self).__name__, faults)
        return self

    def _inconsistencies(self) -> Iterator[tuple[_Place, str]]:
        for part, key in (("values", "name"), ("rules", "code"), ("segments", "name")):
            names = [getattr(one, key) for one in getattr(self, part)]
            for at, name in enumerate(names):
                if name in names[:at]:
                    yield (part, at, key), f"{name!r} is given twice"
        for at, rule in enumerate(self.rules):
            if rule.reasons_from not in (None, *self.models):
                yield (
                    ("rules", at, "reasons_from"),
                    f"no model is borrowed as {rule.reasons_from!r}",
                )
            if rule.code == UNCHECKED or ";" in rule.code or rule.code.isspace():
                yield ("rules", at, "code"), f"it may not be blank or {UNCHECKED}, or hold a ;"
            if rule.text.isspace():
                yield ("rules", at, "text"), "it must be filled in"
        for at, segment in enumerate(self.segments):
            approve, decline = self.cutoffs_of(segment)
            if approve > decline:
                against = f"{approve * 100:g}% against {decline * 100:g}%"
                yield (
                    ("segments", at, "approve_max_pd"),
                    f"it is above the decline cut-off: {against}",
                )
        if len({name for row in self.terms for name in row.set}) > MOST_TERMS:
            yield ("terms",), f"the table may set at most {MOST_TERMS} different terms"
        if self.experiment:
            for place, cause in self._test_arm_faults(self.experiment):
                yield ("experiment", "policy", *place), cause

    def _test_arm_faults(self, experiment: Experiment) -> Iterator[tuple[_Place, str]]:
        if shared := [name for name in experiment.policy if name not in DECIDING]:
            yield (shared[0],), f"an experiment can change only {listed(DECIDING)}"
            return
        try:
            test = self.of_arm("test")
        except ValidationError as error:
            for fault in error.errors():
                yield fault["loc"], fault["msg"].removeprefix("Value error, ")
            return
        control = input_fields(self.inputs)
        for name, field in test.input_fields.items():
            own = control.get(name, field)
            if (own.kind, own.spelling) != (field.kind, field.spelling):
                yield ("inputs", name), "it must have the kind and unit that it has in the control"


class SegmentCutoffs:
    def __init__(self, policy: Policy) -> None:
        cutoffs = [policy.cutoffs_of(segment) for segment in policy.segments]
        own = policy.cutoffs_of(None)
        # In an unknown segment, a PD counts against the applicant only if it would in every one.
        unknown = np.max([*cutoffs, own], axis=0)
        self._table = np.array([*cutoffs, unknown, own])  # so that `NO_MATCH` is the policy's

    def decide(self, pd: Floats, segment: Floats) -> tuple[Floats, Integers]:
        """Return each row's two cut-offs, and the decision that its PD gets under them."""
        cutoffs = self._table[np.where(np.isnan(segment), -2, segment).astype(int)]
        return cutoffs, (pd > cutoffs[:, 0]).astype(np.int64) + (pd > cutoffs[:, 1])
