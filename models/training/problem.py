"""A table and a request, made ready to learn from. Every fit of a job arrives at the same one."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import logit

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.features.columns import assign_roles, no_fields_message, with_kinds
from riskplane.models.features.rows import Rows, select_rows
from riskplane.models.features.sample import Sample
from riskplane.models.features.schema import Field, InputSchema
from riskplane.models.features.spelling import Spelling, category_key
from riskplane.models.features.table import Table, unnamed
from riskplane.models.report import DataSummary
from riskplane.models.specification import TrainingSpec, check
from riskplane.models.training.folds import Folds, plan_folds
from riskplane.models.training.guards import leak_warnings, why_unusable
from riskplane.models.wording import listed

_DIRECTIONS = {"increasing": 1, "decreasing": -1, None: 0}


@dataclass(frozen=True)
class Problem:
    spec: TrainingSpec
    schema: InputSchema
    rows: Rows
    sample: Sample
    folds: Folds
    protected: tuple[pl.Series, ...]
    summary: DataSummary
    warnings: tuple[str, ...]

    @property
    def grades(self) -> tuple[str, ...] | None:
        return None if self.spec.grades is None else self.rows.classes

    @property
    def population_shift(self) -> float:
        """logit(population rate) - logit(sample rate), for the log-odds of oversampled data.

        The sample rate is the weighted one, so weights that already correct it are not doubled.
        """
        rate = self.spec.population_default_rate
        return 0.0 if rate is None else float(logit(rate) - logit(self.sample.mean_risk))

    @property
    def population_weight(self) -> Floats | None:
        """Weights under which the rows look like the population. None if they already do."""
        rate, sample = self.spec.population_default_rate, self.sample
        if rate is None:
            return None if self.rows.weight is None else sample.weight
        factors = np.array([(1 - rate) / (1 - sample.mean_risk), rate / sample.mean_risk])
        return sample.weight * factors[sample.outcome]


def prepare(table: Table, spec: TrainingSpec) -> Problem:
    check(spec, table.kinds, table.frame)
    roles = assign_roles(spec, table.kinds)
    rows = select_rows(spec, table.frame)
    frame = with_kinds(table.frame, spec.kinds)
    if rows.left_out:
        frame = frame[rows.positions]

    fields = []
    unusable: dict[str, str] = {}
    for name in roles.offered:
        vouched_for = name in spec.kinds or name in spec.monotone
        if why := why_unusable(frame.get_column(name), vouched_for=vouched_for):
            unusable[name] = why
        else:
            spelling = table.spellings.get(name, Spelling())
            fields.append(_describe(frame.get_column(name), spelling, spec))
    set_aside = roles.set_aside | unusable
    if not fields:
        raise InputError(no_fields_message(set_aside))
    schema = InputSchema(
        fields=tuple(fields), unscored=tuple(name for name in table.kinds if name in set_aside)
    )
    sample = Sample(
        fields=schema.fields,
        directions=tuple(_DIRECTIONS[spec.monotone.get(name)] for name in schema.names),
        classes=len(rows.classes),
        outputs=1 if spec.grades is None else len(rows.classes),
        matrix=schema.matrix(frame),
        outcome=rows.outcome,
        weight=_as_counts(rows.weight, frame.height),
    )
    class_rows = dict(zip(rows.classes, np.bincount(rows.outcome).tolist(), strict=True))
    summary = DataSummary(
        rows=frame.height,
        defaults=class_rows["bad"] if spec.grades is None else None,
        class_rows=class_rows,
        rows_left_out=rows.left_out,
        columns_set_aside=set_aside,
        protected=roles.protected,
    )
    return Problem(
        spec=spec,
        schema=schema,
        rows=rows,
        sample=sample,
        folds=plan_folds(sample, rows.groups, rows.late, spec.seed),
        protected=tuple(map(frame.get_column, roles.protected)),
        summary=summary,
        warnings=(*leak_warnings(sample), *rows.notices, *roles.notices, *_notices(unusable)),
    )


def _notices(unusable: dict[str, str]) -> list[str]:
    return [
        f"Set aside as {why}: {listed(name for name in unusable if unusable[name] == why)}."
        for why in dict.fromkeys(unusable.values())
    ]


def _as_counts(weight: Floats | None, rows: int) -> Floats:
    """Penalties are set against numbers of rows, so weights must be on that scale.

    Small whole numbers already are. Others, such as exposures, are brought to a mean of 1.
    """
    if weight is None:
        return np.ones(rows)
    if weight.min() == 1 and weight.mean() <= 10 and (weight == np.floor(weight)).all():
        return weight
    weight = weight / weight.max()
    return np.maximum(weight / weight.mean(), 1e-9)


def _describe(column: pl.Series, spelling: Spelling, spec: TrainingSpec) -> Field:
    name, known, nullable = column.name, unnamed(column).drop_nulls(), column.has_nulls()
    if column.dtype == pl.String:
        counts = known.value_counts()
        counts = counts.sort("count", "value", descending=[True, False])
        # Spellings of one category are named after the commonest of them.
        names: dict[str, str] = {}
        for value in counts.get_column("value"):
            names.setdefault(category_key(value), value)
        return Field(
            name=name,
            kind="category",
            spelling=spelling,
            nullable=nullable,
            example=counts.item(0, "value"),
            categories=tuple(names[key] for key in sorted(names)),
        )
    codes = tuple(sorted(set(spec.special_codes.get(name, ()))))
    values = known.cast(pl.Float64).to_numpy()
    amounts = values[~np.isin(values, codes)]
    amounts = amounts if len(amounts) else values
    return Field(
        name=name,
        kind="number",
        spelling=spelling,
        nullable=nullable,
        example=float(np.quantile(amounts, 0.5, method="lower")),
        minimum=amounts.min(),
        maximum=amounts.max(),
        special_codes=codes,
    )
