"""A table and a request, made ready to learn from. Every fit of a job arrives at the same one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import logit

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.features.columns import no_fields_message
from riskplane.models.features.rows import Rows
from riskplane.models.features.sample import Sample
from riskplane.models.features.schema import InputSchema
from riskplane.models.features.shape_finding import find_shapes
from riskplane.models.features.shapes import Shape
from riskplane.models.features.table import Table
from riskplane.models.report import DataSummary
from riskplane.models.roles.decision import decide_roles
from riskplane.models.specification import TrainingSpec, check
from riskplane.models.training.folds import Folds, plan_folds

_DIRECTIONS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class TrainingProblem:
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

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """Those of the rows that the stored models learn from. A rating model has none."""
        if self.grades:
            return {}
        return dict(zip(self.schema.names, find_shapes(self.sample), strict=True))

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


def prepare(table: Table, spec: TrainingSpec) -> TrainingProblem:
    check(spec, table.kinds, table.frame)
    roles = decide_roles(table, spec)
    rows, frame, set_aside = roles.rows, roles.frame, roles.set_aside
    if not roles.fields:
        raise InputError(no_fields_message(set_aside))
    schema = InputSchema(fields=roles.fields, unscored=tuple(set_aside))
    sample = Sample(
        fields=schema.fields,
        directions=tuple(_DIRECTIONS.get(str(spec.monotone.get(name)), 0) for name in schema.names),
        classes=len(rows.classes),
        outputs=1 if spec.grades is None else len(rows.classes),
        matrix=schema.matrix(frame),
        outcome=rows.outcome,
        weight=np.ones(frame.height) if rows.weight is None else rows.weight,
        stated_shapes=spec.monotone,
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
    return TrainingProblem(
        spec=spec,
        schema=schema,
        rows=rows,
        sample=sample,
        folds=plan_folds(sample, rows.groups, rows.late, spec.seed),
        protected=tuple(map(frame.get_column, roles.protected)),
        summary=summary,
        warnings=roles.warnings,
    )
