"""A forecast of the losses on a data set of open loans."""

import math
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, model_validator

from riskplane.app.common.errors import Conflict, Invalid, Unavailable
from riskplane.app.common.request_values import Label
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.datasets.store import get_dataset, load_table
from riskplane.app.ingest.csv_output import write_csv
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.settings import Settings
from riskplane.app.simulation.one_version import as_read_by_version
from riskplane.app.simulation.past import find_columns
from riskplane.app.simulation.schemas import WhichRows
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.history.columns import named_columns
from riskplane.models.history.reading import MOST_DAYS
from riskplane.models.lifetime.curves import Curves
from riskplane.models.lifetime.forecast import OpenLoans, forecast_losses
from riskplane.models.lifetime.money import HIGHEST_RATE
from riskplane.models.lifetime.tables import LONGEST_TERM
from riskplane.models.outputs import DEFAULT
from riskplane.models.outputs.default import pd_of
from riskplane.models.parsing.table import Table, unnamed
from riskplane.models.sampling.labels import as_text
from riskplane.models.sampling.lifetimes import check_months
from riskplane.models.wording import listed, number_text

NOT_AN_ALLOWANCE = (
    "This forecast is not an accounting allowance. It does no staging or discounting."
)
_Multiplier = Annotated[float, Field(ge=0, le=1_000)]
# What each column must hold: in words, then its range, and whether in whole numbers.
_RANGES = {
    "balance_column": ("amounts of 0 or more", 0, 1e15, False),
    "apr_column": ("yearly fractions, such as 0.12 for 12%", 0, HIGHEST_RATE, False),
    "age_column": ("whole numbers of months", 0, 2 * LONGEST_TERM, True),
    "term_column": (f"whole numbers of months, from 1 to {LONGEST_TERM}", 1, LONGEST_TERM, True),
    "loss_given_default_column": ("fractions from 0 to 1", 0, 1, False),
    "arrears_column": ("days past due", 0, MOST_DAYS, True),
}


class Scenario(BaseModel, extra="forbid", allow_inf_nan=False):
    name: Label
    weight: float = Field(ge=0, le=1)
    default_multiplier: _Multiplier = Field(description="Of every month's hazard of default.")


class ForecastOptions(BaseModel, extra="forbid", allow_inf_nan=False):
    dataset_id: Label = Field(description="Open loans, each with the fields that it applied with.")
    balance_column: Label
    apr_column: Label
    age_column: Label = Field(description="The whole months since booking.")
    loss_given_default: float | None = Field(None, ge=0, le=1)
    loss_given_default_column: Label | None = None
    scenarios: list[Scenario] = Field([], max_length=10, description="Their weights add up to 1.")
    arrears_column: Label | None = Field(None, description="Days past due.")
    arrears_multipliers: dict[Annotated[int, Field(ge=1, le=MOST_DAYS)], _Multiplier] = Field(
        {}, max_length=20, description="From so many days past due, the hazards' multiplier."
    )
    loan_column: Label | None = Field(None, description="A key to repeat in the file of loans.")

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if (self.loss_given_default is None) == (self.loss_given_default_column is None):
            raise InputError(
                "give either `loss_given_default` or `loss_given_default_column`",
                field="loss_given_default",
            )
        if bool(self.arrears_column) != bool(self.arrears_multipliers):
            raise InputError(
                "`arrears_column` and `arrears_multipliers` need each other", field="arrears_column"
            )
        total = sum(one.weight for one in self.scenarios)
        if self.scenarios and not math.isclose(total, 1, abs_tol=1e-6):
            raise InputError(
                f"the weights of `scenarios` must add up to 1, and not to {total:g}",
                field="scenarios",
            )
        return self


class Loss(BaseModel):
    loss_12_months: float
    loss_lifetime: float


class MonthsLoss(BaseModel):
    month: int = Field(description="From now, starting at 1.")
    loss: float


class GradesLoss(Loss):
    grade: str
    loans: int
    balance: float


class ScenariosLoss(Loss, Scenario):
    pass


class Forecast(Loss):
    loans: int
    balance: float
    by_month: list[MonthsLoss]
    by_grade: list[GradesLoss]
    scenarios: list[ScenariosLoss]
    warnings: list[str]


def forecast(
    engine: sa.Engine,
    settings: Settings,
    name: str,
    number: int,
    options: ForecastOptions,
    file: Path | None = None,
) -> Forecast:
    """With `file`, each loan's figures are written there."""
    with engine.connect() as connection:
        if not get_version(connection, name, number).report.curves:
            raise Conflict(
                f"Version {number} has no curves, which a forecast needs. Train or recalibrate it "
                "with `lifetime`."
            )
        is_small = get_dataset(connection, options.dataset_id).is_small
    if is_small:
        return _forecast(engine, name, number, options, file)
    failure, limits = Unavailable("The forecast stopped"), settings.file_allowances
    return call_in_child(_forecast, engine, name, number, options, file, failure=failure, **limits)


def forecast_by_loan(
    engine: sa.Engine, settings: Settings, name: str, number: int, options: ForecastOptions
) -> bytes:
    """Return each loan's figures as CSV."""
    with scratch_folder() as folder:
        forecast(engine, settings, name, number, options, file := folder / "loans.csv")
        return file.read_bytes()


def _forecast(
    engine: sa.Engine, name: str, number: int, options: ForecastOptions, file: Path | None
) -> Forecast:
    with engine.connect() as connection:
        curves, policy = (
            get_version(connection, name, number).report.curves,
            get_policy(connection, name).policy,
        )
        assert curves
        named = named_columns(options) | {"term_column": curves.term_column}
        found = find_columns(get_dataset(connection, options.dataset_id), list(named.values()))
        table = load_table(connection, options.dataset_id, found.values())
    check_months([found[options.age_column], found[curves.term_column]], table.spellings)
    cells = {key: _numbers(table, key, found[named[key]]) for key in _RANGES if key in named}
    loans = _open_loans(_pds(engine, name, number, options.dataset_id), cells, options)
    scenarios = options.scenarios or [Scenario(name="Base", weight=1, default_multiplier=1)]
    weights, multipliers = np.array(
        [(one.weight, one.default_multiplier) for one in scenarios]
    ).T.copy()
    by_loan, by_month = forecast_losses(curves.tables, loans, weights, multipliers)
    grades = pl.Series([grade.name for grade in policy.grades])
    figures = pl.DataFrame(
        {
            "grade": grades.gather(DEFAULT.grade(loans.pd[:, None], policy)),
            "probability_of_default": loans.pd,
            "balance": loans.balance,
            "loss_12_months": by_loan[:, 0],
            "loss_lifetime": by_loan[:, 1],
        }
    )
    if file:
        keys = pl.int_range(1, figures.height + 1, eager=True).alias("row")
        if options.loan_column:
            keys = as_text(table.frame.get_column(found[options.loan_column])).alias("loan")
        rounded = figures.with_columns(pl.col(*Loss.model_fields).round(4))
        file.write_bytes(write_csv(keys.to_frame().hstack(rounded), header=True))
    sums = pl.len().alias("loans"), pl.col("balance", *Loss.model_fields).sum().round(2)
    by_grade = {one["grade"]: one for one in figures.group_by("grade").agg(*sums).to_dicts()}
    return Forecast(
        **figures.select(*sums).row(0, named=True),
        by_month=[
            MonthsLoss(month=at + 1, loss=round(loss, 2))
            for at, loss in enumerate(weights @ by_month)
        ],
        by_grade=[by_grade[grade] for grade in grades if grade in by_grade],
        scenarios=[
            ScenariosLoss(
                **dict(one),
                loss_12_months=round(own[:12].sum(), 2),
                loss_lifetime=round(own.sum(), 2),
            )
            for one, own in zip(scenarios, by_month, strict=True)
        ],
        warnings=_warnings(curves, loans, options),
    )


def _numbers(table: Table, option: str, column: str) -> Floats:
    """A total that left a loan out would be wrong, so one faulty cell refuses the forecast."""
    what, least, most, is_whole = _RANGES[option]
    values = unnamed(table.frame.get_column(column))
    title = "The term" if option == "term_column" else f"`{option}`"
    must = f"{title} {listed([column])} must hold {what}"
    if not values.dtype.is_numeric():
        raise Invalid(f"{must}, and not {listed(values.drop_nulls().head(1))}.", field=option)
    if table.spellings[column].unit == "%" and most <= 1:
        values /= 100
    is_right = values.is_between(least, most) & ((values % 1 == 0) | (not is_whole))
    if len(wrong := (~is_right.fill_null(False)).arg_true()):
        held = "no number" if (first := values[wrong[0]]) is None else number_text(first)
        others = f", and {len(wrong) - 1:,} more rows are wrong" if len(wrong) > 1 else ""
        raise Invalid(f"{must}. Row {wrong[0] + 1:,} has {held}{others}.", field=option)
    return values.to_numpy(writable=True)


def _pds(engine: sa.Engine, name: str, number: int, dataset_id: str) -> Floats:
    rows = WhichRows(dataset_id=dataset_id, natural_sample=True)
    past = as_read_by_version(engine, name, number, rows)
    pds = [pd_of(past.model.log_odds(matrix)[:, 0]) for matrix, _, _ in past.matrices()]
    if past.failed:
        raise Invalid(f"{past.failed:,} of the loans cannot be scored.{past.example_of_failure}")
    return np.concatenate(pds)


def _open_loans(pd: Floats, cells: dict[str, Floats], options: ForecastOptions) -> OpenLoans:
    multiplier = np.ones(len(pd))
    for days, own in sorted(options.arrears_multipliers.items()):
        multiplier[cells["arrears_column"] >= days] = own
    stated = np.full(len(pd), options.loss_given_default or 0.0)
    return OpenLoans(
        pd=pd,
        term=cells["term_column"].astype(np.int64),
        age=cells["age_column"].astype(np.int64),
        apr=cells["apr_column"],
        balance=cells["balance_column"],
        loss_given_default=cells.get("loss_given_default_column", stated),
        multiplier=multiplier,
    )


def _warnings(curves: Curves, loans: OpenLoans, options: ForecastOptions) -> list[str]:
    warnings, terms = [NOT_AN_ALLOWANCE], np.unique(loans.term).tolist()
    if not options.arrears_column:
        warnings.append(
            "Every loan is taken to be up to date. One in arrears is riskier than its application "
            "says, so give `arrears_column` and `arrears_multipliers`."
        )
    if unseen := [term for term in terms if term not in curves.terms]:
        warnings.append(f"Training saw no loan with a term of {listed(unseen)} months.")
    if longer := [term for term in terms if curves.seen_months(term) < term]:
        warnings.append(
            f"The curves are extrapolated after month {min(map(curves.seen_months, longer))} at "
            f"the earliest, for {np.isin(loans.term, longer).sum():,} of the loans."
        )
    if overdue := ((loans.age >= loans.term) & (loans.balance > 0)).sum():
        warnings.append(
            f"{overdue:,} of the loans have outlived their terms, and are due next month."
        )
    return warnings
