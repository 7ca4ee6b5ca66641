"""Adverse action reasons: the fields that cost an applicant the most points, in plain words."""

import math
from collections.abc import Mapping
from typing import Annotated, Protocol

import numpy as np
import pydantic
from typing_extensions import TypedDict

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.phrasebook import Phrasebook, state
from riskplane.models.deciding.rounding import rounded
from riskplane.models.features.encoder import Encoder
from riskplane.models.policy import ReasonWording

MOST_REASONS = 4
IN_DOUBT = "needs to be checked"
"""Ends the sentence of a doubtful value that stopped an approval."""
_A_COST = -0.00005  # in points; any less would be shown as 0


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


AVERAGE_RISK = Reason(
    code="AVERAGE",
    field=None,
    text="No field moved the score, and the average applicant's risk is above the cut-off",
    points=0.0,
)
ABOVE_THE_CUTOFF = Reason(
    code="CUTOFF",
    field=None,
    text="The risk is above the cut-off, though no one field is to blame",
    points=0.0,
)


class Writer(Protocol):
    def reasons(self, matrix: Floats, points: Floats, held_back: Booleans) -> list[list[Reason]]:
        """Each row's reasons, worst first.

        All three are (rows, fields). `held_back` marks the doubtful values that alone stopped an
        approval, so they lead.
        """


class ReasonWriter:
    """Gives the largest shortfalls from the average applicant.

    A change to what it gives is a new edition: logged decisions must still replay under theirs.
    """

    def __init__(self, model: CreditModel, wording: Mapping[str, ReasonWording]) -> None:
        self._model, self._fields = model, model.schema.fields
        self._book = Phrasebook(model.schema, wording)
        self._groups = self._book.groups()
        self._safest = Encoder(
            [
                model.safest[field.name].indicator(at, field)
                for at, field in enumerate(self._fields if model.safest else ())
            ]
        )

    def reasons(self, matrix: Floats, points: Floats, held_back: Booleans) -> list[list[Reason]]:
        # What each field can be blamed for, as a negative number; otherwise 0 or more.
        blame = points
        if self._model.safest:
            blame = np.where(self._safest.transform(matrix), 0.0, points)
        phrases = self._book.phrases(matrix)
        if held_back.any():
            # A value in doubt is not known to be too high or too low.
            fits = (phrases >= self._book.first_particular) & (points < 0)
            neutral = self._book.first_neutral + np.arange(len(self._fields))
            phrases = np.where(held_back & ~fits, neutral, phrases)
            blame = np.where(held_back, -np.inf, blame)
        rank, totals = blame, points
        if self._groups is not None:
            rank, totals = _merge(self._groups[phrases], blame, points)

        worst = rank.argsort(axis=1, kind="stable")[:, :MOST_REASONS]
        is_cited = rank[np.arange(len(rank))[:, None], worst] < _A_COST
        cited = rows, columns = is_cited.nonzero()[0], worst[is_cited]
        reasons: list[list[Reason]] = [[] for _ in range(len(matrix))]
        codes, texts = self._book.codes, self._book.texts
        for row, column, phrase, cell, total, doubtful in zip(
            rows.tolist(),
            columns.tolist(),
            phrases[cited].tolist(),
            matrix[cited].tolist(),
            rounded(totals[cited], 4).tolist(),
            held_back[cited].tolist(),
            strict=True,
        ):
            field = self._fields[column]
            effect = IN_DOUBT if doubtful else "lowered the score"
            reasons[row].append(
                {
                    "code": codes[phrase],
                    "field": field.name,
                    "text": texts[phrase] or f"{field.name} {state(field, cell)}, which {effect}",
                    "points": total,
                }
            )
        if not all(reasons):
            blameless = (~is_cited[:, 0]).nonzero()[0]
            found = self._when_nothing_cost_points(matrix[blameless], points[blameless])
            for row, own in zip(blameless.tolist(), found, strict=True):
                reasons[row] = own
        return reasons

    def _when_nothing_cost_points(self, matrix: Floats, points: Floats) -> list[list[Reason]]:
        """Under a strict cut-off an applicant can beat the average on every field, and be declined.

        They are owed a reason too. The field helped, so it gets none of the lender's wording.
        """
        if self._model.safest:
            rank, effect = -self._room_to_improve(matrix), "scored less than its best value would"
            rank[rank >= 0] = np.inf
        else:
            rank, effect = np.where(points == 0, np.inf, points), "added least to the score"
        reasons = []
        for row, column in enumerate(rank.argmin(axis=1).tolist()):
            if rank[row, column] == np.inf:
                general = ABOVE_THE_CUTOFF if points[row].any() else AVERAGE_RISK
                reasons.append([] if self._model.grades else [general])
                continue
            field = self._fields[column]
            reason = Reason(
                code=self._book.codes[self._book.first_neutral + column],
                field=field.name,
                text=f"{field.name} {state(field, float(matrix[row, column]))}, which {effect}",
                points=round(float(points[row, column]), 4),
            )
            reasons.append([reason])
        return reasons

    def _room_to_improve(self, matrix: Floats) -> Floats:
        """(rows, fields): how far the log-odds fall if that field alone takes its best value."""
        as_it_is, room = self._model.log_odds(matrix)[:, 0], np.zeros(matrix.shape)
        improvable = self._safest.transform(matrix) == 0
        for column in improvable.any(axis=0).nonzero()[0].tolist():
            rows = improvable[:, column]
            tried, best = matrix[rows], self._model.safest[self._fields[column].name].best
            tried[:, column] = math.nan if best is None else best
            room[rows, column] = as_it_is[rows] - self._model.log_odds(tried)[:, 0]
        return room


def _merge(groups: Integers, blame: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Each cell's rank and its group's points. Only the costliest of a group ranks below 0."""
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
    outweighed = ~(leads & (totals < _A_COST)).any(axis=1)
    if outweighed.any():
        costly = over_group(np.where(blame < 0, points, 0.0))
        totals = np.where(outweighed[:, None], costly, totals)
    return np.where(leads, np.where(blame == -np.inf, blame, totals), 0.0), totals
