"""Which rows of a table count, with their outcomes and weights, and whether they are enough."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from riskplane.models.arrays import Booleans, Floats, Integers, Outcomes
from riskplane.models.errors import InputError
from riskplane.models.lifetime.observed import Lifetimes
from riskplane.models.metrics.results import weights_or_ones
from riskplane.models.parsing.table import INFINITY, ReadingNotes, unnamed
from riskplane.models.sampling.interpolated import interpolated_rows
from riskplane.models.sampling.labels import as_text, read_labels
from riskplane.models.sampling.lifetimes import WatchedLoans, label_weights, read_lifetimes
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.sampling.weights import WeightedRows, weigh

MIN_ROWS = 40
MADE_UP = "being made up by oversampling"
_LATE_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class Rows(WeightedRows):
    outcome: Outcomes
    """1 for a default, a grade's position or a rate. It is -1 where an unknown one was kept."""
    classes: tuple[str, ...]
    left_out: dict[str, int]
    groups: Integers | None = None
    late: Booleans | None = None
    """The rows of an out-of-time validation set."""
    watched: WatchedLoans | None = None
    """The loans for the curves, if the options ask for those. `take` leaves them whole."""

    @property
    def outcome_or_nan(self) -> Floats:
        return np.where(self.outcome < 0, np.nan, self.outcome)

    @property
    def distinct_positions(self) -> Integers:
        return self.positions[np.diff(self.positions, prepend=-1) > 0]

    def take(self, some: Integers) -> Self:
        """Return some rows, with relative weights rescaled so the other rows cannot affect them."""
        weight = None if self.weight is None else self.weight[some]
        if weight is not None and self.is_relative:
            weight = weight / weight.mean()
        return replace(
            self,
            positions=self.positions[some],
            outcome=self.outcome[some],
            weight=weight,
            groups=None if self.groups is None else self.groups[some],
            late=None if self.late is None else self.late[some],
        )


def read_outcomes(
    options: TableOptions,
    frame: pl.DataFrame,
    notes: Mapping[str, ReadingNotes],
    *,
    keep_unknown: bool = False,
) -> Rows:
    """Read which rows count, what each weighs and how it turned out.

    With `keep_unknown`, rows without an outcome stay, since they still show who applies. The
    table may then lack the target altogether.
    """

    def blank(column: str) -> str:
        # A cell that could not be read is null too, and must not be called blank.
        unread = column in notes and notes[column].unread_cells
        return "a blank or unreadable" if unread else "a blank"

    def stated(column: str) -> pl.Series:
        # What the file declares as missing is neither an outcome nor a weight.
        values = frame.get_column(column)
        codes = notes[column].special_codes if column in notes else []
        return unnamed(values).replace(codes, None).alias(column) if codes else values

    outcome, causes = np.full(frame.height, -1), dict[str, pl.Series]()
    classes = notices = tuple[str, ...]()
    lifetimes = None
    if options.target in frame.columns or not keep_unknown:
        target = as_text(stated(options.target))
        labelling = read_labels(options, target)
        dtype = pl.Int64 if options.output.has_classes else pl.Float64
        known = target.replace_strict(labelling.outcomes, default=None, return_dtype=dtype)
        outcome = known.fill_null(-1).to_numpy()
        classes, notices = labelling.classes, labelling.notices
        notices += options.output.review_target(options.target, target.filter(known.is_not_null()))
        if not keep_unknown:
            causes[f"{blank(options.target)} target"] = target.is_null()
            causes["an indeterminate outcome"] = target.is_in(list(labelling.indeterminate))
            causes["neither label"] = known.is_null()
        if asked := options.lifetime:
            ages, terms = stated(asked.months_column), stated(asked.term_column)
            entries = stated(asked.entry_column) if asked.entry_column else None
            lifetimes = read_lifetimes(
                asked, ages, terms, entries, target, labelling, options.target
            )
            if not keep_unknown:
                causes[f"{blank(asked.months_column)} age"] = ages.is_null()
                causes[f"{blank(asked.term_column)} term"] = terms.is_null()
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
    rows = WeightedRows(np.flatnonzero(kept))
    if weight is not None and kept.any():
        rows = weigh(options, frame, rows.positions, weight.to_numpy()[kept], outcome[kept] >= 0)
    sentences = [
        f"{count:,} {'row was' if count == 1 else 'rows were'} left out for {cause}."
        for cause, count in left_out.items()
    ]
    rows = replace(rows, notices=(*notices, *sentences, *rows.notices))
    found = Rows(**vars(rows), outcome=outcome[rows.positions], classes=classes, left_out=left_out)
    if lifetimes is None or not kept.any():
        return found
    booked = None if options.date_column is None else dates.to_physical().to_numpy()
    return _within_the_window(found, lifetimes, booked, options, keep_unknown)


def _within_the_window(
    rows: Rows, table: Lifetimes, booked: Floats | None, options: TableOptions, keep_unknown: bool
) -> Rows:
    """Turn how each loan ended into whether it defaulted within the window."""
    assert options.lifetime
    window, positions = options.lifetime.window_months, rows.positions
    loans = replace(table[positions], weight=weights_or_ones(rows.weight, len(positions)))
    factor = label_weights(loans, window, None if booked is None else booked[positions])
    is_known, or_late = factor > 0, " or were first seen late" * bool(loans.entry.any())
    outcome = np.where(is_known, loans.defaulted_within(window), -1).astype(np.int64)
    rows = replace(rows, outcome=outcome, watched=WatchedLoans(positions, loans))
    if is_known.any() and factor[is_known].max() > factor[is_known].min():
        factor = np.where(is_known, factor / factor[is_known].mean(), 1)
        sentence = (
            f"Some loans are open and younger than {window} months{or_late}, so their outcomes "
            "are not known. The loans with known outcomes are weighted to make up for them."
        )
        weighting = " ".join(filter(None, [rows.weighting, sentence]))
        rows = replace(rows, weight=loans.weight * factor, weighting=weighting)
    if keep_unknown or is_known.all():
        return rows
    young = int((~is_known).sum())
    notice = (
        f"{young:,} loans were not watched long enough for a {window}-month outcome{or_late}. "
        "Only the curves use them."
    )
    return replace(
        rows.take(np.flatnonzero(is_known)),
        left_out=rows.left_out | {"being watched too briefly for an outcome": young},
        notices=(*rows.notices, notice),
    )


def select_rows(spec: TableOptions, frame: pl.DataFrame, notes: Mapping[str, ReadingNotes]) -> Rows:
    """Return the rows that a job learns from, or raise InputError if they are too few."""
    dates = None if spec.date_column is None else _dates(frame.get_column(spec.date_column), spec)
    rows = read_outcomes(spec, frame, notes)
    if (count := len(rows.positions)) < MIN_ROWS:
        too_few = f"Too few rows: {count} are usable, and training needs at least {MIN_ROWS}."
        raise InputError(" ".join([too_few, *rows.notices]))
    if spec.group_column is not None:
        groups = unnamed(frame.get_column(spec.group_column)).gather(rows.positions)
        rows = replace(rows, groups=_group_codes(groups))
    if dates is not None:
        rows = replace(rows, late=_late(dates.gather(rows.positions), spec))
    if spec.is_labelled:
        _check_enough(spec, rows)
    return rows


def without_interpolated(spec: TableOptions, rows: Rows, numbers: pl.DataFrame) -> Rows:
    """Leave out the rows that an oversampler made up. `numbers` holds their scored numbers."""
    # Stated weights, customers or lifetimes say that the analyst has accounted for each row.
    is_accounted_for = spec.weight_column or spec.group_column or spec.lifetime
    if is_accounted_for or not spec.output.has_classes or numbers.is_empty():
        return rows
    made_up = interpolated_rows(numbers.cast(pl.Float64).to_numpy(), rows.outcome)
    if not (count := int(made_up.sum())):
        return rows
    notice = (
        f"{count:,} rows were left out, since each lies on the line between two others with its "
        "outcome, as rows made up by SMOTE do. Riskplane needs no oversampling. If they are real, "
        "such as the months of one loan, name the loan as `group_column`."
    )
    real = replace(
        rows.take(np.flatnonzero(~made_up)),
        left_out=rows.left_out | {MADE_UP: count},
        notices=(*rows.notices, notice),
    )
    try:
        _check_enough(spec, real)
    except InputError as shortage:
        raise InputError(f"{shortage} {notice}") from shortage
    return real


def early_rows(late: Booleans, groups: Integers | None) -> Booleans:
    """Mark the rows before the validation period, less those of any customer who is in it."""
    return ~late if groups is None else ~np.isin(groups, groups[late])


def _weights(column: pl.Series) -> pl.Series:
    named, values = f"`weight_column` '{column.name}'", unnamed(column)
    if not values.dtype.is_numeric():
        raise InputError(f"{named} must hold numbers.", field="weight_column")
    for fault, marks in (("negative", values < 0), ("infinite", values == INFINITY)):
        if len(wrong := marks.arg_true()):
            raise InputError(f"{named} is {fault} in row {wrong[0] + 1}.", field="weight_column")
    return values.cast(pl.Float64)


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
        advice = f" by '{spec.date_column}' (unset it or, if it holds dates, move `test_from`)"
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
    strata = spec.output.strata(rows.outcome)
    counts = {name: count(among & (strata == at)) for at, name in enumerate(rows.classes)}
    if rare := {name: count for name, count in counts.items() if count < least}:
        output = spec.output.with_classes(rows.classes)
        raise InputError(output.describe_shortage(rare, least, unit, where))
