"""A table's outcomes and weights, read one way for training and for every later measurement."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import INFINITY, ReadingNotes, unnamed
from riskplane.models.sampling.labels import as_text, read_labels
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.sampling.weights import Weighting, weigh


@dataclass(frozen=True)
class Outcomes:
    weighting: Weighting
    """The rows that count, and their weights."""
    outcome: Floats
    """For each of those rows: 1 for a default, or the grade's position. NaN if it is not known."""
    classes: tuple[str, ...]
    left_out: dict[str, int]
    notices: tuple[str, ...]


def read_outcomes(
    options: TableOptions,
    frame: pl.DataFrame,
    notes: Mapping[str, ReadingNotes] | None = None,
    *,
    keep_unknown: bool = False,
) -> Outcomes:
    """Read which rows count, what each weighs and how it turned out.

    With `keep_unknown`, rows without an outcome stay, since they still show who applies. The
    table may then lack the target altogether.
    """

    def blank(column: str) -> str:
        # A cell that could not be read is null too, and must not be called blank.
        unread = notes and column in notes and notes[column].unread_cells
        return "a blank or unreadable" if unread else "a blank"

    def stated(column: str) -> pl.Series:
        # What the file declares as missing is neither an outcome nor a weight.
        values = frame.get_column(column)
        codes = notes[column].special_codes if notes and column in notes else []
        return unnamed(values).replace(codes, None).alias(column) if codes else values

    outcome, causes = np.full(frame.height, np.nan), dict[str, pl.Series]()
    classes = notices = tuple[str, ...]()
    if options.target in frame.columns or not keep_unknown:
        target = as_text(stated(options.target))
        labelling = read_labels(options, target)
        known = target.replace_strict(labelling.outcomes, default=None, return_dtype=pl.Float64)
        outcome, classes, notices = known.to_numpy(), labelling.classes, labelling.notices
        if not keep_unknown:
            causes[f"{blank(options.target)} target"] = target.is_null()
            causes["an indeterminate outcome"] = target.is_in(list(labelling.indeterminate))
            causes["neither label"] = known.is_null()
    weight = None
    if options.weight_column is not None:
        weight = _weights(stated(options.weight_column))
        causes[f"{blank(options.weight_column)} weight"] = weight.is_null()
        causes["a zero weight"] = weight == 0
    if options.date_column is not None:
        dates = unnamed(frame.get_column(options.date_column))
        causes[f"{blank(options.date_column)} date"] = dates.is_null()

    kept, left_out = np.ones(frame.height, dtype=bool), {}
    for cause, marks in causes.items():
        applies = marks.fill_null(False).to_numpy()
        if count := int((kept & applies).sum()):
            left_out[cause] = count
            kept &= ~applies
    weighting = Weighting(np.flatnonzero(kept))
    if weight is not None and kept.any():
        has_outcome = ~np.isnan(outcome[kept])
        weighting = weigh(options, frame, weighting.positions, weight.to_numpy()[kept], has_outcome)
    notices = (*notices, *left_out_sentences(left_out), *weighting.notices)
    return Outcomes(weighting, outcome[weighting.positions], classes, left_out, notices)


def left_out_sentences(left_out: Mapping[str, int]) -> list[str]:
    return [
        f"{count:,} {'row was' if count == 1 else 'rows were'} left out for {cause}."
        for cause, count in left_out.items()
    ]


def _weights(column: pl.Series) -> pl.Series:
    if not column.dtype.is_numeric():
        raise InputError(
            f"`weight_column` '{column.name}' must hold numbers.", field="weight_column"
        )
    if len(negative := (unnamed(column) < 0).arg_true()):
        raise InputError(
            f"`weight_column` '{column.name}' is negative in row {negative[0] + 1}.",
            field="weight_column",
        )
    if len(infinite := (unnamed(column) == INFINITY).arg_true()):
        raise InputError(
            f"`weight_column` '{column.name}' is infinite in row {infinite[0] + 1}.",
            field="weight_column",
        )
    return unnamed(column).cast(pl.Float64)
