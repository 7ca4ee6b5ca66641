"""Adverse action reasons: the fields that cost an applicant the most points, in plain words."""

import math
import struct
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Literal, NotRequired

import numpy as np
import pydantic
from typing_extensions import TypedDict

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.components.linear import LinearComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.best_values import can_improve, try_fields
from riskplane.models.deciding.phrasebook import Phrasebook, describe_value
from riskplane.models.encoding.encoder import Encoder
from riskplane.models.encoding.value_sets import SafestValues
from riskplane.models.expressions.decimals import rounded
from riskplane.models.fields.schema import Field
from riskplane.models.outputs.default import DefaultOutput
from riskplane.models.policy import ReasonWording

MOST_REASONS = 4
_LEAST_COST = -0.00005  # in points; any less would be shown as 0
_MATERIAL_COST = -0.5

ReasonKind = Literal[
    "lost_points",  # The field cost points against the average applicant.
    "below_best",  # No field cost points, and this one's best value would add most.
    "added_least",  # No field cost points, and no best values are known.
    "missing",  # A null stopped an approval.
    "doubtful",  # A value that cannot be trusted stopped an approval.
    "rule",  # A rule fired.
    "unchecked",  # The strategy could not be worked out, through no fault of the applicant's.
    "cutoff",  # The risk is above the cut-off, and no field is to blame.
]
EFFECTS: dict[ReasonKind, str] = {
    "lost_points": "lowered the score",
    "below_best": "scored less than its best value would",
    "added_least": "added least to the score",
    "missing": "needs to be checked",
    "doubtful": "needs to be checked",
}
"""What the default sentence says of a field, for each kind of reason that blames one."""


class Reason(TypedDict):
    code: str
    field: Annotated[
        str | None,
        pydantic.Field(description="The costliest with this code. Null if no field is to blame."),
    ]
    text: str
    points: Annotated[
        float, pydantic.Field(description="Of all fields with this code. Below 0 is a cost.")
    ]
    kind: NotRequired[
        Annotated[ReasonKind, pydantic.Field(description="Older entries of the log lack it.")]
    ]


AVERAGE_RISK = Reason(
    code="AVERAGE",
    field=None,
    text="No field moved the score, and the average applicant's risk is above the cut-off",
    points=0.0,
    kind="cutoff",
)
ABOVE_THE_CUTOFF = Reason(
    code="CUTOFF",
    field=None,
    text="The risk is above the cut-off, though no one field is to blame",
    points=0.0,
    kind="cutoff",
)


def default_sentence(field: Field, cell: float, kind: ReasonKind) -> str:
    """Word a reason for an analyst, where the lender has given no sentence for it."""
    return f"{field.name} {describe_value(field, cell)}, which {EFFECTS[kind]}"


class ReasonWriter:
    """Gives the largest shortfalls from the average applicant.

    A change to what it gives is a new edition: logged decisions must still replay under theirs.
    """

    def __init__(self, model: CreditModel, wording: Mapping[str, ReasonWording]) -> None:
        self._model, self._fields = model, model.schema.fields
        self._book = Phrasebook(model.schema, wording)
        self._groups = self._book.groups()
        self._worded = lru_cache(maxsize=2_048)(self._word)
        self._best = self._find_best_values()
        self._is_best = Encoder(
            [best.indicator(at, self._fields[at]) for at, best in enumerate(self._best)]
        )

    def reasons(self, matrix: Floats, points: Floats, held_back: Booleans) -> list[list[Reason]]:
        """Return each row's reasons, worst first.

        All three are (rows, fields). `held_back` marks the out-of-range values that alone stopped
        an approval, which come first.
        """
        # What each field can be blamed for, as a negative number; otherwise 0 or more.
        blame = np.where(self._blameless(matrix, points), 0.0, points) if self._best else points
        phrases = self._book.phrases(matrix)
        if held_back.any():
            # An out-of-range value is not known to be too high or too low.
            fits = (phrases >= self._book.first_particular) & (points < 0)
            neutral = self._book.first_neutral + np.arange(len(self._fields))
            phrases = np.where(held_back & ~fits, neutral, phrases)
            blame = np.where(held_back, -np.inf, blame)
        rank, totals = blame, points
        if self._groups is not None:
            rank, totals = _merge_groups(self._groups[phrases], blame, points)

        worst = rank.argsort(axis=1, kind="stable")[:, :MOST_REASONS]
        is_cited = rank[np.arange(len(rank))[:, None], worst] < _LEAST_COST
        cited = rows, columns = is_cited.nonzero()[0], worst[is_cited]
        reasons: list[list[Reason]] = [[] for _ in range(len(matrix))]
        cells, held = matrix[cited].view(np.int64).tolist(), held_back[cited].tolist()
        worded = map(self._worded, columns.tolist(), phrases[cited].tolist(), cells, held)
        costs = rounded(totals[cited], 4).tolist()
        for row, reason, cost in zip(rows.tolist(), worded, costs, strict=True):
            reasons[row].append(own := reason.copy())
            own["points"] = cost
        if not all(reasons):
            blameless = (~is_cited[:, 0]).nonzero()[0]
            found = self._when_nothing_cost_points(matrix[blameless], points[blameless])
            for row, fallback in zip(blameless.tolist(), found, strict=True):
                reasons[row] = fallback
        return reasons

    def _word(self, column: int, phrase: int, bits: int, is_held_back: bool) -> Reason:
        """Word a reason. Its value comes as bits, so that a cache tells -0.0 from 0."""
        field, [cell] = self._fields[column], struct.unpack("d", struct.pack("q", bits))
        kind = kind_of_unusable_value(cell) if is_held_back else "lost_points"
        text = self._book.texts[phrase] or default_sentence(field, cell, kind)
        code = self._book.codes[phrase]
        return {"code": code, "field": field.name, "text": text, "points": 0.0, "kind": kind}

    def _find_best_values(self) -> list[SafestValues]:
        if not isinstance(self._model.output, DefaultOutput):  # The best value has the lowest PD.
            return []
        return [trial.best for trial in try_fields(self._model)]

    def _blameless(self, matrix: Floats, points: Floats) -> Booleans:
        """Mark the cells that are at their field's best, even if they cost points.

        Where fields interact, one at its best can get a share of the others' cost. But what is best
        for most applicants may not be for this one, so a real cost is put to the test. In a
        linear model, a value that scores below the average is never the best.
        """
        if all(isinstance(component, LinearComponent) for component in self._model.components):
            return np.zeros(matrix.shape, dtype=bool)
        blameless = self._is_best.transform(matrix) == 1
        costly = blameless & (points < _MATERIAL_COST)
        for column in costly.any(axis=0).nonzero()[0].tolist():
            rows = costly[:, column].nonzero()[0]
            blameless[rows, column] = ~can_improve(self._model, matrix[rows], column)
        return blameless

    def _when_nothing_cost_points(self, matrix: Floats, points: Floats) -> list[list[Reason]]:
        """Give a reason to those who beat the average on every field, yet miss a strict cut-off.

        The field helped, so it gets none of the lender's wording.
        """
        kind: ReasonKind
        if self._best:
            rank, kind = -self._room_to_improve(matrix), "below_best"
            rank[rank >= 0] = np.inf
        else:
            rank, kind = np.where(points == 0, np.inf, points), "added_least"
        reasons = []
        for row, column in enumerate(rank.argmin(axis=1).tolist()):
            if rank[row, column] == np.inf:
                general = ABOVE_THE_CUTOFF if points[row].any() else AVERAGE_RISK
                reasons.append(general_reasons(self._model, general))
                continue
            field = self._fields[column]
            reason = Reason(
                code=self._book.codes[self._book.first_neutral + column],
                field=field.name,
                text=default_sentence(field, float(matrix[row, column]), kind),
                points=round(float(points[row, column]), 4),
                kind=kind,
            )
            reasons.append([reason])
        return reasons

    def _room_to_improve(self, matrix: Floats) -> Floats:
        """Return (rows, fields): the fall in log-odds if one field alone took its best value."""
        as_it_is, room = self._model.log_odds(matrix)[:, 0], np.zeros(matrix.shape)
        improvable = self._is_best.transform(matrix) == 0
        for column in improvable.any(axis=0).nonzero()[0].tolist():
            rows = improvable[:, column]
            tried, best = matrix[rows], self._best[column].best
            tried[:, column] = math.nan if best is None else best
            room[rows, column] = as_it_is[rows] - self._model.log_odds(tried)[:, 0]
        return room


def kind_of_unusable_value(cell: float) -> ReasonKind:
    return "missing" if math.isnan(cell) else "doubtful"


def _merge_groups(groups: Integers, blame: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Return each cell's rank and its group's points. Only a group's costliest ranks below 0."""
    rows, fields = points.shape
    width = groups.max() + 1
    keys = (groups + width * np.arange(rows)[:, None]).ravel()
    cells, costs = np.arange(rows * fields), blame.ravel()

    def over_group(values: Floats) -> Floats:
        return np.bincount(keys, values.ravel())[keys].reshape(rows, fields)

    lowest, first = np.zeros(rows * width), np.full(rows * width, len(cells))
    np.minimum.at(lowest, keys, costs)
    is_lowest = (costs == lowest[keys]) & (costs < 0)
    np.minimum.at(first, keys[is_lowest], cells[is_lowest])
    leads = (first[keys] == cells).reshape(rows, fields)

    totals = over_group(points)
    # Where others outweigh every field that cost points, those fields are the reason by themselves.
    outweighed = ~(leads & (totals < _LEAST_COST)).any(axis=1)
    if outweighed.any():
        costly = over_group(np.where(blame < 0, points, 0.0))
        totals = np.where(outweighed[:, None], costly, totals)
    return np.where(leads, np.where(blame == -np.inf, blame, totals), 0.0), totals


def general_reasons(model: CreditModel, reason: Reason) -> list[Reason]:
    """Return the fallback reasons for when no field is to blame. Only a decision needs some."""
    return [reason] if isinstance(model.output, DefaultOutput) else []
