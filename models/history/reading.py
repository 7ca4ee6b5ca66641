"""A table with one row for each loan and month, checked and read as arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from riskplane.models.arrays import Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.evaluation.rolls import CLOSED, WRITTEN_OFF, bucket_of
from riskplane.models.history.columns import Calendar, Columns, named_columns
from riskplane.models.parsing.spelling import MISSING_QUANTITY, category_key
from riskplane.models.parsing.table import INFINITY, Table
from riskplane.models.policy import not_a_boolean
from riskplane.models.sampling.labels import as_text
from riskplane.models.wording import listed

MOST_DAYS = 7_300
"""Twenty years. Anything higher is a code, such as 9999."""
UNKNOWN = -1
"""The state of a month whose arrears are not known."""

Ending = Literal["closed", "written_off"]
Arrears = Annotated[int, Field(ge=0, le=MOST_DAYS), BeforeValidator(not_a_boolean)] | Ending | None
Status = Literal["open"] | Ending
_STATUS_WORDS: dict[str, Status] = {
    "open": "open",
    "closed": "closed",
    "written_off": "written_off",
    "written off": "written_off",
}
# A cell's meaning is one number: its days past due, or else one of these.
_CODES: dict[str | None, int] = {None: UNKNOWN, "open": UNKNOWN, "closed": -2, "written_off": -3}


class HistoryColumns(BaseModel, frozen=True, extra="forbid"):
    """Which column of a history is which, and what its values mean."""

    loan_column: str
    period_column: str = Field(description="Dates, or whole numbers of months.")
    arrears_column: str = Field(description="Days past due, unless `arrears_values` is given.")
    arrears_values: dict[str, Arrears] | None = Field(
        None,
        max_length=1_000,
        description="Each value's days past due, `closed`, `written_off`, or null if not known.",
    )
    numbers_are_days: bool = Field(
        False, description="Whether a number that `arrears_values` does not name is days past due."
    )
    balance_column: str | None = None
    status_column: str | None = Field(
        None, description="A further column that says when a loan is closed or written off."
    )
    status_values: dict[str, Status] = Field(
        {}, max_length=1_000, description="Its words, besides `open`, `closed` and `written_off`."
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.status_values and self.status_column is None:
            raise InputError("`status_values` needs `status_column`", field="status_values")
        return self


@dataclass(frozen=True)
class History:
    """Each array has a cell for each row, in the table's order."""

    keys: pl.Series
    """Each loan's key, once."""
    calendar: Calendar
    loan: Integers
    """A position in `keys`."""
    month: Integers
    days: Integers
    """Days past due. It is below 0 where there are none."""
    state: Integers
    """A position in `STATES`, or `UNKNOWN`."""
    balance: Floats | None
    warnings: list[str]

    def loan_months(self) -> Integers:
        """Return a number for each row, which rises by 1 only from a loan's month to its next."""
        since_first = self.month - self.month.min()
        return self.loan.astype(np.int64) * (int(since_first.max()) + 2) + since_first


def read_history(table: Table, options: HistoryColumns) -> History:
    """`table` needs only the columns that `options` names."""
    columns = Columns(table, "history", named_columns(options))
    keys, loan = _numbered(columns.filled("loan_column"))
    calendar, month = columns.months("period_column")
    days = _arrears(columns, options)
    endings = days
    if options.status_column is not None:
        statuses = _translated(columns, "status", _STATUS_WORDS | options.status_values)
        endings = np.minimum(days, statuses)
    state = np.append(bucket_of(np.arange(MOST_DAYS + 1)), UNKNOWN).astype(np.int8)[days.clip(-1)]
    state[endings == _CODES["closed"]] = CLOSED
    state[endings == _CODES["written_off"]] = WRITTEN_OFF

    warnings, balance = [], None
    if blank := columns.values("arrears_column").null_count():
        warnings.append(f"The arrears are blank, and so not known, in {blank:,} of the rows.")
    if options.balance_column is not None:
        balance = _balances(columns)
        if blank := int(np.isnan(balance).sum()):
            warnings.append(f"The balance is blank, and adds nothing, in {blank:,} of the rows.")
    history = History(keys, calendar, loan, month.to_numpy(), days, state, balance, warnings)
    _refuse_repeats(history)
    return history


def _numbered(keys: pl.Series) -> tuple[pl.Series, Integers]:
    """Return the distinct keys, and each row's position among them."""
    # Hashing the keys is most of the work, and this does it only once.
    rows = keys.to_frame("key").with_row_index()
    first_row = rows.select(pl.col("index").first().over("key")).to_series()
    is_first = first_row == rows["index"]
    return keys.filter(is_first), (is_first.cum_sum() - 1).cast(pl.Int32).gather(
        first_row
    ).to_numpy()


def _arrears(columns: Columns, options: HistoryColumns) -> Integers:
    takes_days = options.arrears_values is None or options.numbers_are_days
    return _translated(
        columns, "arrears", options.arrears_values or {}, as_days if takes_days else lambda _: None
    )


def as_days(text: str) -> int | None:
    """Return the days past due that a value spells, if it spells any."""
    key = category_key(text)
    return int(key) if key.isdecimal() and len(key) < 10 and int(key) <= MOST_DAYS else None


def _translated(
    columns: Columns,
    what: Literal["arrears", "status"],
    meanings: Mapping[str, Arrears | Status],
    otherwise: Callable[[str], int | None] = lambda _: None,
) -> Integers:
    """Return each cell's days past due or its code, and refuse a value that has no meaning."""
    field, values = f"history.{what}_values", columns.values(f"{what}_column")
    codes: dict[str, int] = {}
    for word, meaning in meanings.items():
        code = meaning if isinstance(meaning, int) else _CODES[meaning]
        if codes.setdefault(category_key(word), code) != code:
            raise InputError(f"`{what}_values` gives {listed([word])} two meanings.", field=field)
    distinct = values.drop_nulls().unique().sort()
    found = {text: codes.get(category_key(text), otherwise(text)) for text in as_text(distinct)}
    if unknown := [text for text, code in found.items() if code is None]:
        raise InputError(
            f"{columns.title(f'{what}_column')} holds {listed(unknown)}, whose meaning is not "
            f"known. Say under `{what}_values` what each value means.",
            field=field,
        )
    unseen = (codes.keys() & MISSING_QUANTITY) - set(map(category_key, found))
    if values.has_nulls() and (blanked := sorted(one for one in unseen if codes[one] != UNKNOWN)):
        raise InputError(
            f"`{what}_values` gives {listed(blanked)} a meaning, but such cells are read as blank, "
            "and so as not known. Write another word or a number in the file.",
            field=field,
        )
    meant = pl.Series(list(found.values()), dtype=pl.Int16)
    return values.replace_strict(distinct, meant, default=UNKNOWN, return_dtype=pl.Int16).to_numpy()


def _balances(columns: Columns) -> Floats:
    values = columns.values("balance_column")
    if not values.dtype.is_numeric() or (values.abs() == INFINITY).any():
        raise columns.error("balance_column", "must hold amounts.")
    return values.to_numpy()


def _refuse_repeats(history: History) -> None:
    loan_months = history.loan_months()
    ordered = np.sort(loan_months)
    if len(repeats := ordered[1:][ordered[1:] == ordered[:-1]]):
        first, second, *_ = np.flatnonzero(loan_months == repeats[0]).tolist()
        key = as_text(history.keys.gather([history.loan[first]]))
        others = f" There are {len(repeats) - 1:,} more such rows." if len(repeats) > 1 else ""
        raise InputError(
            f"The history repeats loan {listed(key)} in month "
            f"{history.calendar.written(history.month[first])}: rows {first + 1:,} and "
            f"{second + 1:,} of its data.{others} Keep one row for each loan and month.",
            field="history.period_column",
        )
