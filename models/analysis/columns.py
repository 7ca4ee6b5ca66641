"""Each column against the outcome: its bins, its spread, its stability and its correlates."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
from pydantic import Field

from riskplane.models.analysis.periods import Period, Periods, PeriodTotals
from riskplane.models.arrays import Floats
from riskplane.models.binning.field_bins import Bin
from riskplane.models.binning.search import Binning
from riskplane.models.encoding.shape_finding import find_shape
from riskplane.models.fields.shapes import Shape
from riskplane.models.metrics.collinearity import correlations
from riskplane.models.metrics.results import Result
from riskplane.models.parsing.table import Table
from riskplane.models.roles.decision import Roles, decide_roles, roles_among
from riskplane.models.roles.sampling import schema_and_sample
from riskplane.models.roles.verdict import Role
from riskplane.models.sampling.sample import Sample, Tally
from riskplane.models.sampling.table_options import TableOptions

_THREADS = min(os.cpu_count() or 1, 4)
_PERCENTS = (0, 1, 5, 25, 50, 75, 95, 99, 100)
_FAR = 3.0  # interquartile ranges, beyond a quartile: Tukey's outer fence
_CORRELATED_CELLS, _CORRELATED_ROWS = 10_000_000, 20_000
_CLOSE, _MOST_CORRELATES = 0.7, 5
_WITHOUT_A_TREND = Binning(max_bins=5, min_bin_share=0.1, min_chi_square=0)


class Outliers(Result):
    rows: float
    below: float
    above: float


class Correlate(Result):
    name: str
    correlation: float


class ColumnAnalysis(Result):
    name: str
    kind: str
    role: Role = Field(description="The role that a training job would give it.")
    information_value: float
    shape: Shape
    bins: list[Bin] = Field(description="The bins that have rows.")
    missing_share: float
    quantiles: dict[int, float] = Field(description="A number's percentiles, without its codes.")
    outliers: Outliers | None = Field(description="Over 3 interquartile ranges past a quartile.")
    periods: list[Period] = Field(description="One for each of the analysis's `periods`.")
    largest_psi: float | None
    correlates: list[Correlate] = Field(description="Those with |r| >= 0.7, the strongest first.")


class Analysis(Result):
    rows: int
    default_rate: float
    columns: list[ColumnAnalysis] = Field(description="The highest information value first.")
    skipped: dict[str, str] = Field(description="Each other column, and why it was skipped.")
    date_column: str | None
    periods: list[PeriodTotals]
    warnings: list[str]


def analyse(table: Table, options: TableOptions, date_column: str | None = None) -> Analysis:
    """Analyse every usable column, protected ones too. `date_column` only defines the periods."""
    roles = decide_roles(table, options)
    training_roles = {column.name: column.role for column in roles.columns}
    warnings = [*roles.warnings]
    if roles.protected:
        roles = _with_the_protected(table, options, roles)
    _, sample = schema_and_sample(roles, options)
    population = sample.population
    dates = None if date_column is None else roles.frame.get_column(date_column)
    periods = None if dates is None else Periods(dates, population)
    sampled = np.random.default_rng(0).permutation(len(sample))
    sampled = sampled[: min(_CORRELATED_ROWS, _CORRELATED_CELLS // len(sample.fields))]

    def one(field: int) -> tuple[ColumnAnalysis, Floats]:
        column, values = _analyse_column(
            sample.only(field), training_roles[sample.fields[field].name], periods
        )
        return column, values[sampled]

    with ThreadPoolExecutor(_THREADS) as pool:  # most of the time goes to sorting, in NumPy
        columns, compared = map(list, zip(*pool.map(one, range(len(sample.fields))), strict=True))
    between = correlations(
        np.column_stack(compared), population.weight[sampled], range(len(columns))
    )
    names = [column.name for column in columns]
    columns = [
        column.model_copy(update={"correlates": _correlates(column.name, names, row)})
        for column, row in zip(columns, between, strict=True)
    ]
    return Analysis(
        rows=len(sample),
        default_rate=population.mean_risk,
        columns=sorted(columns, key=lambda column: -column.information_value),
        skipped=roles.set_aside,
        date_column=date_column,
        periods=periods.totals if periods else [],
        warnings=warnings,
    )


def _with_the_protected(table: Table, options: TableOptions, roles: Roles) -> Roles:
    """Add the protected columns as fields, without deciding the other roles again."""
    wanted = [*roles.protected, *(name for _, name in options.row_columns())]
    frame = pl.DataFrame([table.frame.get_column(name) for name in dict.fromkeys(wanted)])
    narrow = replace(table, frame=frame, kinds={name: table.kinds[name] for name in frame.columns})
    if all(table.kinds[name] in ("date", "text") for name in roles.protected):
        return roles
    unprotected = options.model_copy(update={"protected": [], "group_probabilities": {}})
    extra = roles_among(narrow, unprotected, roles.rows)
    columns = {column.name: column for column in (*roles.columns, *extra.columns)}
    typed = [extra.frame.get_column(field.name) for field in extra.fields]
    return replace(
        roles,
        columns=tuple(columns.values()),
        fields=roles.fields + extra.fields,
        frame=roles.frame.with_columns(typed),
    )


def _analyse_column(
    alone: Sample, role: Role, periods: Periods | None
) -> tuple[ColumnAnalysis, Floats]:
    """Return the analysis, and what is correlated: a number's rank, or a category's WoE."""
    (field,), values = alone.fields, alone.matrix[:, 0]
    (ordinary, special), shape = alone.population.tallies(0), find_shape(alone, 0)
    # A scorecard would give such a column one bin, which would show the analyst nothing.
    binning, followed = Binning(), shape
    if shape.shape == "unused":
        binning, followed = _WITHOUT_A_TREND, Shape(shape="free")
    bins = binning.learn(alone, 0, followed).bins
    evidence, bin_of_row = bins.evidence(ordinary, special), bins.of(values)
    over_time = periods.of(bin_of_row, bins.count) if periods else []
    is_an_amount = field.kind == "number" and len(ordinary.values) > 0
    quantiles = _quantiles(ordinary) if is_an_amount else {}
    column = ColumnAnalysis(
        name=field.name,
        kind=field.kind,
        role=role,
        information_value=evidence.information_value,
        shape=shape,
        bins=[one for one in evidence.bins if one.rows],
        missing_share=special.weight[np.isnan(special.values)].sum()
        / alone.population.weight.sum(),
        quantiles=quantiles,
        outliers=_outliers(ordinary, quantiles),
        periods=over_time,
        largest_psi=max((period.psi for period in over_time), default=None),
        correlates=[],
    )
    if not is_an_amount:
        return column, np.array([one.woe for one in evidence.bins])[bin_of_row]
    is_special = np.isnan(values) | np.isin(values, field.special_codes)
    return column, np.where(is_special, 0.5, np.interp(values, ordinary.values, ordinary.ranks))


def _quantiles(ordinary: Tally) -> dict[int, float]:
    reached = np.cumsum(ordinary.weight)
    positions = np.searchsorted(reached, reached[-1] * np.array(_PERCENTS) / 100)
    return dict(zip(_PERCENTS, ordinary.values[positions.clip(max=len(reached) - 1)], strict=True))


def _outliers(ordinary: Tally, quantiles: dict[int, float]) -> Outliers | None:
    """Count the outliers, unless the quartiles are equal and every other value would be one."""
    if not quantiles or not 0 < (spread := float(quantiles[75]) - float(quantiles[25])) < 1e300:
        return None
    below, above = quantiles[25] - _FAR * spread, quantiles[75] + _FAR * spread
    beyond = (ordinary.values < below) | (ordinary.values > above)
    return Outliers(rows=ordinary.weight[beyond].sum(), below=below, above=above)


def _correlates(own: str, names: list[str], row: Floats) -> list[Correlate]:
    closest = np.argsort(-np.abs(row), kind="stable")[: _MOST_CORRELATES + 1]
    return [
        Correlate(name=names[at], correlation=row[at])
        for at in closest
        if names[at] != own and abs(row[at]) >= _CLOSE
    ][:_MOST_CORRELATES]
