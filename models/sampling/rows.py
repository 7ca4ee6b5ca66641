"""Which rows of a table a job learns from, and whether they are enough."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import ReadingNotes, unnamed
from riskplane.models.sampling.outcomes import left_out_sentences, read_outcomes
from riskplane.models.sampling.table_options import TableOptions

MIN_ROWS = 40
_LATE_SHARE = 0.2


@dataclass(frozen=True)
class Rows:
    positions: Integers
    """Each row's position in the table, ascending. A row that counts loans is repeated."""
    outcome: Integers
    classes: tuple[str, ...]
    weight: Floats | None
    weighting: str | None
    """A sentence on how the weight column was used."""
    groups: Integers | None
    late: Booleans | None
    """The rows of an out-of-time validation set."""
    left_out: dict[str, int]
    notices: tuple[str, ...]
    weights_are_relative: bool = False

    @property
    def distinct_positions(self) -> Integers:
        return self.positions[np.diff(self.positions, prepend=-1) > 0]

    def take(self, some: Integers) -> Self:
        """Return some rows, with relative weights rescaled so the other rows cannot affect them."""
        weight = None if self.weight is None else self.weight[some]
        if weight is not None and self.weights_are_relative:
            weight = weight / weight.mean()
        return replace(
            self,
            positions=self.positions[some],
            outcome=self.outcome[some],
            weight=weight,
            groups=None if self.groups is None else self.groups[some],
            late=None if self.late is None else self.late[some],
        )


def select_rows(
    spec: TableOptions, frame: pl.DataFrame, notes: Mapping[str, ReadingNotes] | None = None
) -> Rows:
    dates = None if spec.date_column is None else _dates(frame.get_column(spec.date_column), spec)
    outcomes = read_outcomes(spec, frame, notes)
    weighting = outcomes.weighting
    positions = weighting.positions
    if len(positions) < MIN_ROWS:
        raise InputError(
            f"Too few rows: {len(positions)} are usable, and training needs at least {MIN_ROWS}."
            + "".join(f" {sentence}" for sentence in left_out_sentences(outcomes.left_out))
            + "".join(f" {notice}" for notice in weighting.notices)
        )
    grouping = None if spec.group_column is None else unnamed(frame.get_column(spec.group_column))
    rows = Rows(
        positions=positions,
        outcome=outcomes.outcome.astype(np.int64),
        classes=outcomes.classes,
        weight=weighting.weight,
        weighting=weighting.sentence,
        groups=None if grouping is None else _group_codes(grouping.gather(positions)),
        late=None if dates is None else _late(dates.gather(positions), spec),
        left_out=outcomes.left_out,
        notices=outcomes.notices,
        weights_are_relative=weighting.is_relative,
    )
    if spec.is_labelled:
        _check_enough(spec, rows)
    return rows


def early_rows(late: Booleans, groups: Integers | None) -> Booleans:
    """Mark the rows before the validation period, less those of any customer who is in it."""
    return ~late if groups is None else ~np.isin(groups, groups[late])


def _dates(column: pl.Series, spec: TableOptions) -> pl.Series:
    # A number, such as a year or 202403, orders rows as well as a date does.
    if column.dtype != pl.Date and (spec.test_from or not column.dtype.is_numeric()):
        raise InputError(
            f"`date_column` '{column.name}' does not hold dates. "
            "Upload the file again with that column's kind set to date.",
            field="date_column",
        )
    return unnamed(column)


def _late(dates: pl.Series, spec: TableOptions) -> Booleans:
    if spec.test_from is not None:
        return (dates >= spec.test_from).to_numpy()
    # One date is never cut in two, so take the boundary that comes nearest to the wanted share.
    order = dates.to_physical().to_numpy()
    days, counts = np.unique(order, return_counts=True)
    if len(days) == 1:
        raise InputError(
            f"`date_column` '{spec.date_column}' holds one date, so no rows are later.",
            field="date_column",
        )
    share_from = 1 - np.cumsum(counts[:-1]) / len(order)
    return order >= days[1 + np.argmin(np.abs(share_from - _LATE_SHARE))]


def _group_codes(column: pl.Series) -> Integers:
    """Number the groups. A row without a group is a group of its own."""
    codes = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    blank = codes == 0
    codes[blank] = codes.max() + 1 + np.arange(blank.sum())
    return codes


def _check_enough(spec: TableOptions, rows: Rows) -> None:
    least = spec.output.min_rows_per_class
    everyone = np.ones(len(rows.outcome), dtype=bool)
    _require(spec, rows, everyone, least, "")
    if rows.late is not None:
        advice = f" by '{spec.date_column}' (move `test_from`)"
        early = early_rows(rows.late, rows.groups)
        _require(spec, rows, early, least, f" before the validation period{advice}")
        least = spec.output.min_validation_rows_per_class
        _require(spec, rows, rows.late, least, f" in the validation period{advice}")
        if not rows.late.any():
            raise InputError(f"No rows are in the validation period{advice}.")


def _require(spec: TableOptions, rows: Rows, among: Booleans, least: int, where: str) -> None:
    def count(members: Booleans) -> int:
        return int(members.sum()) if rows.groups is None else len(np.unique(rows.groups[members]))

    unit = "rows" if rows.groups is None else f"groups of '{spec.group_column}'"
    counts = {
        name: count(among & (rows.outcome == outcome)) for outcome, name in enumerate(rows.classes)
    }
    if rare := {name: count for name, count in counts.items() if count < least}:
        output = spec.output.with_classes(rows.classes)
        raise InputError(output.describe_shortage(rare, least, unit, where))
