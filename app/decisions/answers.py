"""What a decision says, as it is answered and logged.

These are typed dictionaries and not pydantic models because a portfolio makes a million of them.
"""

import json
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal, NotRequired, cast

from pydantic import Field
from pydantic_core import to_json
from typing_extensions import TypedDict

from riskplane.app.db.tables import Row, decisions
from riskplane.models.deciding.counteroffers import Counteroffer
from riskplane.models.deciding.reasons import Reason
from riskplane.models.deciding.strategy import Shown
from riskplane.models.policy import Arm, Decision

_ONLY_WITH_A_PD = Field(description="Null from a model of ratings or of the loss rate.")


class GradeLogit(TypedDict):
    base: float
    contributions: dict[str, float]


class BorrowedAnswer(TypedDict):
    model: str
    version: int
    probability_of_default: Annotated[float | None, _ONLY_WITH_A_PD]
    score: Annotated[float, Field(description="On the borrowing policy's points scale.")]
    loss_rate: NotRequired[float]
    grade: NotRequired[Annotated[str, Field(description="From a model of ratings.")]]


class Answer(TypedDict):
    decision_id: Annotated[str | None, Field(description="Null from a trial.")]
    model: str
    version: int
    policy_version: int
    reference: str | None
    probability_of_default: Annotated[float | None, _ONLY_WITH_A_PD]
    score: float
    grade: str
    decision: Annotated[Decision | None, _ONLY_WITH_A_PD]
    reasons: list[Reason]
    warnings: list[str]
    # Answers that were logged before there were strategies lack these three.
    rules: NotRequired[Annotated[list[str], Field(description="The codes of those that fired.")]]
    segment: NotRequired[str | None]
    terms: NotRequired[dict[str, Shown]]
    # Those from before there were borrowed models, counter-offers and experiments lack these.
    models: NotRequired[Annotated[dict[str, BorrowedAnswer], Field(description="By alias.")]]
    counteroffer: NotRequired[
        Annotated[Counteroffer | None, Field(description="What a declined applicant may have.")]
    ]
    arm: NotRequired[Annotated[Arm | None, Field(description="Null with no experiment.")]]
    grade_probabilities: NotRequired[dict[str, float]]
    loss_rate: NotRequired[float]
    exposure: NotRequired[float]
    loss_given_default: NotRequired[float]
    expected_loss: NotRequired[float]
    default_curve: NotRequired[list[float]]
    prepayment_curve: NotRequired[list[float]]
    base_score: NotRequired[float]
    contributions: NotRequired[dict[str, float]]
    grade_logits: NotRequired[dict[str, GradeLogit]]


Answers = dict[str, list[Any]]
"""Many answers, as a list for each field. A row leaves out a loss or curves that are None."""

LOSS_FIELDS = "exposure", "loss_given_default", "expected_loss"
CURVE_FIELDS = "default_curve", "prepayment_curve"
ANSWER_COLUMNS = {"decision_id": "id"} | {
    name: name for name in Answer.__annotations__ if name in decisions.c
}
"""The log's column for each field that has one. The column `answer` is JSON of the others."""


def as_rows(answers: Answers) -> list[Answer]:
    rows = [dict(zip(answers, row, strict=False)) for row in zip(*answers.values(), strict=True)]
    for optional in (LOSS_FIELDS, CURVE_FIELDS):
        for at, value in enumerate(answers.get(optional[-1], ())):
            if value is None:
                for name in optional:
                    del rows[at][name]
    return cast(list[Answer], rows)


def as_columns(rows: Sequence[Answer]) -> Answers:
    return {name: [row.get(name) for row in rows] for name in Answer.__annotations__}


def logged_answer(row: Row) -> Answer:
    """Put together the answer of a row with `ANSWER_COLUMNS`. An older row's JSON has it whole."""
    in_columns = {name: getattr(row, column) for name, column in ANSWER_COLUMNS.items()}
    return cast(Answer, in_columns | json.loads(row.answer))


_ONLY_IN_JSON = "grade_probabilities", "base_score", "contributions", "grade_logits", *CURVE_FIELDS


def csv_columns(declared: type, released: Sequence[str], left_out: Collection[str]) -> list[str]:
    """Return the released columns, which programs may read by position, and then any new field."""
    known = {*released, *left_out, *_ONLY_IN_JSON}
    return [*released, *(name for name in declared.__annotations__ if name not in known)]


def csv_cell(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else to_json(value).decode()


class StatedReason(TypedDict):
    code: str
    text: str


class LaterChoice(TypedDict):
    reviewer: str
    reason: str
    at: str


class Review(TypedDict):
    decision: Literal["approve", "decline"]
    reason: Annotated[str, Field(description="The reviewer's note. No notice prints it.")]
    codes: list[str]
    reasons: Annotated[list[StatedReason], Field(description="As they were worded when chosen.")]
    terms: NotRequired[
        Annotated[dict[str, float | bool | str | None], Field(description="Of an approval.")]
    ]
    table_terms: NotRequired[
        Annotated[dict[str, Shown], Field(description="What the table of terms gave.")]
    ]
    reworked_terms: NotRequired[
        Annotated[
            dict[str, Shown],
            Field(
                description="What the table gives differently once the reviewer's terms are put "
                "in. A null cannot be worked out again, and is in `terms` only if it was given."
            ),
        ]
    ]
    sets_aside: NotRequired[
        Annotated[list[str], Field(description="The rules that the reviewer's terms break.")]
    ]
    conditions: NotRequired[
        Annotated[list[str], Field(description="What must hold before the loan is made.")]
    ]
    reviewer: str
    at: str
    approved_by: NotRequired[
        Annotated[
            str, Field(description="The second person, for an override under change control.")
        ]
    ]
    codes_chosen: NotRequired[
        Annotated[LaterChoice, Field(description="If the decline got its `codes` afterwards.")]
    ]


class ChallengerAnswer(TypedDict):
    """The challenger's answer, or else an `error`."""

    version: int
    probability_of_default: NotRequired[float | None]
    loss_rate: NotRequired[float]
    score: NotRequired[float]
    grade: NotRequired[str]
    decision: NotRequired[Decision | None]
    warnings: NotRequired[list[str]]
    error: NotRequired[str]
