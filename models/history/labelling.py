"""Applications joined to their history, and labelled under a definition of default."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, model_validator

from riskplane.models.arrays import Booleans, Integers
from riskplane.models.definition import (
    SAMPLE_AGE,
    SAMPLE_ENDING,
    SAMPLE_ENTRY,
    SAMPLE_TERM,
    DefaultDefinition,
    SampleOrigin,
)
from riskplane.models.errors import InputError
from riskplane.models.evaluation.rolls import CLOSED, WRITTEN_OFF
from riskplane.models.history.columns import Columns, in_one_case, named_columns
from riskplane.models.history.reading import UNKNOWN, History, HistoryColumns, read_history
from riskplane.models.lifetime.tables import LONGEST_TERM
from riskplane.models.parsing.table import SAMPLE_TARGET, Kind, SampleCounts, Table, record_columns
from riskplane.models.sampling.labels import as_text
from riskplane.models.wording import listed

NEVER = 2**30
"""The month of something that did not happen."""
_LABELS = tuple(SampleCounts.model_fields)
_BAD, _GOOD = _LABELS.index("bad"), _LABELS.index("good")
_KEYS_SHOWN = 5
_MANY_LOST = 0.1
_KINDS: dict[object, Kind] = {pl.Float64: "number", pl.Date: "date", pl.String: "category"}


class ApplicationColumns(BaseModel, frozen=True, extra="forbid"):
    loan_column: str
    booked_column: str | None = Field(
        None, description="When the loan was booked. Omitted or blank: its history's first month."
    )
    booked_as: str | None = Field(
        None,
        pattern=r"^[^\x00-\x1f]{1,100}$",
        description="Add each loan's month of booking to the sample under this name, for an "
        "out-of-time split. It is never scored.",
    )
    term_column: str | None = Field(
        None,
        description="For curves. The sample then has every loan seen in the window, with its "
        "`ending`, `months_seen` and `months_at_entry`. `defaulted` is blank unless the loan is "
        "bad or good.",
    )
    horizon_months: int | None = Field(
        None,
        ge=1,
        le=LONGEST_TERM,
        description="In place of `term_column`, for credit with no term, such as cards: the months "
        "to price over. The sample gets a column `term` of it, and later months are left out.",
    )

    @model_validator(mode="after")
    def _has_one_term(self) -> Self:
        if self.term_column and self.horizon_months:
            raise InputError(
                "Give `term_column` or `horizon_months`, and not both.", field="horizon_months"
            )
        return self


class Loans:
    """The loans to label: those that the applications name, or else all of a history's.

    Each array has a cell for each application that has a history. Ages are in months.
    """

    def __init__(
        self, history: History, applications: tuple[Table, ApplicationColumns] | None = None
    ) -> None:
        self._history, self._ages_at = history, dict[int, Integers]()
        self.warnings = list(history.warnings)
        self._loan: Integers = np.arange(len(history.keys))
        self.is_matched: Booleans = np.ones(len(history.keys), dtype=bool)
        """It has a cell for every application."""
        if applications is None:
            self.booked = self._first_month(slice(None))
            return
        table, options = applications
        columns = Columns(table, "applications", named_columns(options))
        self._match(columns)
        self.booked = self._first_month(slice(None))
        if options.booked_column is not None:
            self._read_bookings(columns)

    @cached_property
    def age(self) -> Integers:
        """The age at the history's last period."""
        return self._history.month.max() - self.booked

    @cached_property
    def watched_from(self) -> Integers:
        """The age at which its state was first known. A blank row shows nothing."""
        return self._first_month(self._history.state != UNKNOWN) - self.booked

    @cached_property
    def watched_until(self) -> Integers:
        """The age up to which its fate is known. After a loan closes, nothing more can happen."""
        last = np.full(len(self._history.keys), -NEVER, dtype=np.int32)
        np.maximum.at(last, self._history.loan, self._history.month)
        has_closed = self._first_month(self._history.state == CLOSED) < NEVER
        return np.where(has_closed, self.age, last[self._loan] - self.booked)

    def age_at(self, days: int) -> Integers:
        """Return the age at which each first reached `days` or was written off, or `NEVER`."""
        if days not in self._ages_at:
            history = self._history
            month = self._first_month((history.days >= days) | (history.state == WRITTEN_OFF))
            self._ages_at[days] = np.where(month < NEVER, month - self.booked, NEVER)
        return self._ages_at[days]

    def label(self, definition: DefaultDefinition) -> tuple[Integers, SampleCounts]:
        """Return each loan's label, as a position among the counts. The first test met decides."""
        if definition.bad_days is None:
            raise InputError("A sample needs `bad_days`.", field="definition.bad_days")
        window = definition.window_months
        tests = {
            # A young loan is out even if it is bad already, or the sample would overstate risk.
            "too_young": self.age < window,
            "bad": self.age_at(definition.bad_days) <= window,
            "lost": (self.watched_until < window) | (self.watched_from > window),
        }
        if definition.indeterminate_days:
            tests["indeterminate"] = self.age_at(definition.indeterminate_days) <= window
        labels = np.select(list(tests.values()), list(map(_LABELS.index, tests)), _GOOD)
        counts = dict(zip(_LABELS, np.bincount(labels, minlength=len(_LABELS)), strict=True))
        return labels, SampleCounts(**counts | {"unmatched": (~self.is_matched).sum()})

    def endings(self, bad_days: int, horizon: int | None) -> tuple[pl.Series, pl.Series]:
        """Return how each loan ended and its age then, or `open` and its age when last seen.

        A loan that outlasts the horizon is open at that age, whatever became of it.
        """
        bad_at, closed_in = self.age_at(bad_days), self._first_month(self._history.state == CLOSED)
        ends = [bad_at < NEVER, closed_in < NEVER]
        age = np.select(ends, [bad_at, closed_in - self.booked], self.watched_until).clip(0)
        last = horizon or NEVER
        ending = np.select([age > last, *ends], ["open", "defaulted", "repaid"], "open")
        return pl.Series(ending), pl.Series(age.clip(max=last) * 1.0)

    def entries(self) -> pl.Series:
        """Return the age at which each was first seen, or 0 if that was as early as any can be.

        A first row usually comes a month after booking, and in some books it always comes later.
        """
        is_late = self.watched_from > max(self.watched_from.min(), 1)
        return pl.Series(np.where(is_late, self.watched_from, 0.0))

    def warnings_under(self, definition: DefaultDefinition) -> list[str]:
        """Return all the warnings, with those on what biases this definition's default rate."""
        (labels, counts), warnings = self.label(definition), list(self.warnings)
        if counts.lost > _MANY_LOST * (len(labels) - counts.too_young):
            last = self._history.calendar.written(self._history.month.max())
            warnings.append(
                f"{counts.lost:,} loans are lost, but those that went bad before they vanished are "
                "kept, so the sample may overstate risk. Check that repaid loans are marked as "
                "closed, that the months are of the calendar and not of each loan's age, and that "
                f"the history really ends in month {last}. Loans with no known month within "
                "the window are lost too."
            )
        return warnings

    def _first_month(self, rows: Booleans | slice) -> Integers:
        first = np.full(len(self._history.keys), NEVER, dtype=np.int32)
        np.minimum.at(first, self._history.loan[rows], self._history.month[rows])
        return first[self._loan]

    def _match(self, columns: Columns) -> None:
        ours, theirs = columns.values("loan_column"), self._history.keys
        if len(repeated := ours.filter(ours.is_duplicated()).drop_nulls()):
            raise columns.error(
                "loan_column",
                f"repeats {_some(repeated)}. The applications need one row for each loan.",
            )
        if ours.dtype != theirs.dtype:  # One file's keys may all be digits, and the other's not.
            ours, theirs = as_text(ours), as_text(theirs)
        wanted, offered = in_one_case(ours, theirs)
        loan = wanted.replace_strict(offered, pl.Series(self._loan), default=None)
        if not ours.count():
            raise columns.error("loan_column", "is empty.")
        if not loan.count():
            raise columns.error(
                "loan_column",
                f"matches no loan of the history. It has keys such as {_some(ours.drop_nulls())}, "
                f"and the history has {_some(theirs.sort())}.",
            )
        self._loan, self.is_matched = loan.drop_nulls().to_numpy(), loan.is_not_null().to_numpy()
        if len(unmatched := ours.filter(loan.is_null()).drop_nulls()):
            self.warnings.append(
                f"The history lacks {len(unmatched):,} of the applications' keys, such as "
                f"{_some(unmatched)}."
            )
        if blank := ours.null_count():
            self.warnings.append(f"The key is blank in {blank:,} of the applications.")
        if len(spare := theirs.filter(~offered.is_in(wanted.implode()))):
            self.warnings.append(
                f"No application was found for {len(spare):,} of the history's loans, such as "
                f"{_some(spare.sort())}."
            )

    def _read_bookings(self, columns: Columns) -> None:
        calendar, months = columns.months("booked_column", may_be_blank=True)
        if calendar is not self._history.calendar:
            raise columns.error(
                "booked_column",
                f"holds {calendar.value}, but the history has {self._history.calendar.value}.",
            )
        first, stated = self.booked, months.filter(self.is_matched)
        self.booked = stated.fill_null(pl.Series(first)).to_numpy()
        keys = self._history.keys.gather(self._loan)
        oddities: dict[str, pl.Series | Booleans] = {
            "have no booking date, so their first month in the history stands in": stated.is_null(),
            "have rows from before their booking, and those count": first < self.booked,
            "enter the history over a month after their booking, so early arrears may be missed": (
                first > self.booked + 1
            ),
        }
        for what, marks in oddities.items():
            if len(odd := keys.filter(marks)):
                self.warnings.append(f"{len(odd):,} of the loans, such as {_some(odd)}, {what}.")


def make_sample(
    history_table: Table,
    history_columns: HistoryColumns,
    applications: Table,
    columns: ApplicationColumns,
    definition: DefaultDefinition,
) -> tuple[Table, SampleOrigin, list[str]]:
    """Return the bad and good applications with `defaulted`, how they were made, and warnings."""
    horizon = columns.horizon_months
    if horizon and horizon < definition.window_months:
        raise InputError(
            f"`horizon_months` must be at least the window of {definition.window_months} months.",
            field="applications.horizon_months",
        )
    term_column = SAMPLE_TERM if horizon else columns.term_column
    endings = [SAMPLE_ENDING, SAMPLE_AGE, SAMPLE_ENTRY] if term_column else []
    terms = [SAMPLE_TERM] if horizon else []
    added = [name for name in (columns.booked_as, *terms, *endings, SAMPLE_TARGET) if name]
    if taken := [
        name for at, name in enumerate(added) if name in (*applications.kinds, *added[:at])
    ]:
        raise InputError(
            f"The applications already have a column {listed(taken)}, which the sample adds. "
            "Give one of them another name.",
            field="applications",
        )
    history = read_history(history_table, history_columns)
    _refuse_lists_of_history(applications, history_table, history_columns)
    loans = Loans(history, (applications, columns))
    labels, counts = loans.label(definition)
    if not (counts.bad and counts.good):
        found = ", ".join(f"{count:,} {label.replace('_', ' ')}" for label, count in counts)
        raise InputError(
            f"A sample needs both bad and good loans, and this `definition` gives {found}. The "
            f"oldest loan is {loans.age.max():,} months old, and the most days past due are "
            f"{max(history.days.max(), 0):,}.",
            field="definition",
        )
    is_labelled, booked = np.isin(labels, (_BAD, _GOOD)), history.calendar.as_column(loans.booked)
    made = {
        SAMPLE_TARGET: pl.Series(np.where(is_labelled, labels == _BAD, np.nan), nan_to_null=True)
    }
    if columns.booked_as:
        made[columns.booked_as] = booked
    if horizon:
        made[SAMPLE_TERM] = pl.Series(np.full(len(labels), float(horizon)))
    if term_column and definition.bad_days:
        made[SAMPLE_ENDING], made[SAMPLE_AGE] = loans.endings(definition.bad_days, horizon)
        made[SAMPLE_ENTRY] = loans.entries()
    # Curves learn from young, lost and indeterminate loans too.
    is_for_curves = bool(term_column) & (loans.watched_from <= definition.window_months)
    kept = np.flatnonzero(is_labelled | is_for_curves)
    own = applications.frame[np.flatnonzero(loans.is_matched)[kept]]
    frame = own.hstack([made[name].gather(kept).alias(name) for name in added])
    kinds = {**applications.kinds, **{name: _KINDS[made[name].dtype.base_type()] for name in added}}
    origin = SampleOrigin(
        definition=definition,
        counts=counts,
        loan_column=columns.loan_column,
        date_column=(columns.booked_as or columns.booked_column)
        if booked[kept].n_unique() > 1
        else None,
        term_column=term_column,
        from_history=added,
        history=history_columns.model_dump(mode="json", exclude_defaults=True),
    )
    table = Table(frame, kinds, applications.spellings, applications.notes)
    return origin.marked(table), origin, loans.warnings_under(definition)


def _refuse_lists_of_history(applications: Table, history: Table, columns: HistoryColumns) -> None:
    """A history that was joined on as a list would let derived fields read the outcome."""
    keys = columns.loan_column, columns.period_column

    def months(cells: Mapping[str, pl.Series]) -> pl.DataFrame:
        return pl.DataFrame({"loan": as_text(cells[keys[0]]), "month": as_text(cells[keys[1]])})

    for name in (name for name, kind in applications.kinds.items() if kind == "list"):
        records = record_columns(applications.frame.get_column(name))
        if records.keys() >= set(named_columns(columns).values()) and len(
            months(records).join(months(history.frame.to_dict()), ["loan", "month"], "semi")
        ):
            raise InputError(
                f"The applications' list {listed([name])} holds months of the history that gives "
                "the outcomes, so it may not be a field. Use the applications without it.",
                field="applications",
            )


def _some(keys: pl.Series) -> str:
    return listed(as_text(keys.unique(maintain_order=True).head(_KEYS_SHOWN)))
