"""A table and a request, made ready to learn from. Every fit of a job arrives at the same one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from scipy.special import logit

from riskplane.models.arrays import Floats, Integers
from riskplane.models.binning.field_bins import check_bins
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.evaluation.groups import groups_of
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.fields.schema import InputSchema
from riskplane.models.fields.shapes import Shape
from riskplane.models.parsing.table import Table, unnamed
from riskplane.models.report import DataSummary, Periods, RejectInference, Validation
from riskplane.models.roles.decision import decide_roles
from riskplane.models.roles.derived import with_derived
from riskplane.models.roles.sampling import narrowed, schema_and_sample
from riskplane.models.roles.verdict import ColumnRole
from riskplane.models.sampling.labels import as_text
from riskplane.models.sampling.rows import Rows, early_rows
from riskplane.models.sampling.sample import Sample
from riskplane.models.sampling.weights import population_factors
from riskplane.models.specification import TrainingSpec, check
from riskplane.models.training.folds import Folds, hold_out, plan_folds, plan_tuning
from riskplane.models.training.links import FITTERS
from riskplane.models.training.reject_inference import infer_rejects
from riskplane.models.training.rejects import knock_out_warnings, read_rejects

Method = Literal["nested_cross_validation", "hold_out", "out_of_time"]


@dataclass(frozen=True)
class ValidationRows:
    """The validation rows, in the order of the outer folds' predictions."""

    sample: Sample
    positions: Integers
    """Their row numbers in the table, from 0."""
    protected: tuple[pl.Series, ...]
    method: Method
    periods: Periods | None

    def sentence(self, *, is_blend: bool, refitted: bool) -> str:
        learned = "tuning, calibration and blend weights" if is_blend else "tuning and calibration"
        rows, unseen = f"{len(self.sample):,}", f"that its encoders, {learned} never saw"
        how = {
            "nested_cross_validation": f"by nested cross-validation on all {rows} rows, "
            f"each with encoders, {learned} that never saw it",
            "hold_out": f"on {rows} held-out rows {unseen}",
            "out_of_time": f"out of time, on {rows} late rows {unseen}",
        }[self.method]
        if refitted:
            return f"Validated {how}. The version was then refitted on all rows."
        return f"Validated {how}. It was not refitted: the stored version is the one they tested."


def _periods(dates: pl.Series, rows: Rows) -> Periods | None:
    """Return the periods of an out-of-time split. `dates` has an entry for each of `rows`."""
    if rows.late is None:
        return None
    early = unnamed(dates).filter(early_rows(rows.late, rows.groups)).sort()
    late = unnamed(dates).filter(rows.late).sort()
    ends = as_text(pl.concat([early[[0, -1]], late[[0, -1]]]))
    return Periods(**dict(zip(Periods.model_fields, ends, strict=True)))


@dataclass(frozen=True)
class TrainingProblem:
    spec: TrainingSpec
    schema: InputSchema
    rows: Rows
    sample: Sample
    """The rows that the stored models learn from. Without a refit, none is a validation row."""
    folds: Folds
    validation: ValidationRows
    columns: tuple[ColumnRole, ...]
    summary: DataSummary
    warnings: tuple[str, ...]
    reject_inference: RejectInference | None = None
    """With reject inference, `sample` has rows for the rejects after those of `rows`."""
    knock_outs: tuple[str, ...] = ()
    """Warnings of values that only rejects have. They hold for as long as the model is used."""
    original: TrainingSpec | None = None
    """If the job edits a scorecard: the options of the first card in that line of edits."""

    def scoring_only(self, names: Collection[str], dropped: Mapping[str, str]) -> Self:
        """Narrow the problem to these fields. `dropped` says why each other one was left out."""
        kept = [at for at, name in enumerate(self.schema.names) if name in names]
        aside = self.summary.columns_set_aside | {
            name: f"left off the card: {why}" for name, why in dropped.items()
        }
        return replace(
            self,
            schema=self.schema.only(names),
            sample=self.sample.only(*kept),
            validation=replace(self.validation, sample=self.validation.sample.only(*kept)),
            summary=self.summary.model_copy(update={"columns_set_aside": aside}),
        )

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """The fields' monotonic constraints, as found on the rows that the models learn from."""
        return FITTERS[self.sample.output.link].shapes(self.sample)

    @property
    def population_shift(self) -> float:
        """logit(population rate) - logit(sample rate), for the log-odds of oversampled data.

        The sample rate is the weighted one, so weights that already correct it are not doubled.
        """
        rate = self.spec.population_default_rate
        return 0.0 if rate is None else float(logit(rate) - logit(self.sample.mean_risk))

    @property
    def validation_weight(self) -> Floats | None:
        """The weights, if any, under which the validation rows look like the population."""
        rate, own = self.spec.population_default_rate, self.sample.mean_risk
        rows = self.validation.sample
        if rate is None:
            return None if self.rows.weight is None else rows.weight
        return rows.weight * population_factors(own, rate)[rows.outcome]

    def validation_set(self, stored: CreditModel, by_fold: list[Floats]) -> ValidationSet:
        """Return the validation set. Without a refit it has the stored model's exact log-odds."""
        rows = self.validation
        return ValidationSet(
            output=stored.output,
            log_odds=np.concatenate(by_fold) + self.population_shift
            if self.spec.refit
            else stored.log_odds(rows.sample.matrix),
            outcome=rows.sample.outcome,
            weight=self.validation_weight,
            groups={column.name: groups_of(column) for column in rows.protected},
            positions=rows.positions,
        )

    def describe_validation(self, *, is_blend: bool) -> Validation:
        """Describe the validation, with a sentence for each way in which its rows are weighted."""
        rows, refit, rate = self.validation, self.spec.refit, self.spec.population_default_rate
        sentences = [rows.sentence(is_blend=is_blend, refitted=refit), self.rows.weighting]
        if rate is not None:
            whose = "table's" if refit else "training rows'"
            own = "default rate" if self.rows.weight is None else "weighted default rate"
            sentences.append(
                f"PDs, rates and metrics are moved from the {whose} {own} of "
                f"{100 * self.sample.mean_risk:.3g}% to the stated true rate of {100 * rate:.3g}%."
            )
        if self.reject_inference:
            sentences.append("The metrics are of accepted loans alone, whose outcomes are real.")
        if self.validation_weight is not None:
            sentences.append("Counts of rows and defaults are not weighted.")
        return Validation(
            method=rows.method,
            sentence=" ".join(filter(None, sentences)),
            rows=len(rows.sample),
            refitted=refit,
            periods=rows.periods,
        )


def prepare(table: Table, spec: TrainingSpec, rejects: Table | None = None) -> TrainingProblem:
    table = with_derived(table, spec)
    check(spec, table.kinds, table.frame, table.sources)
    whole = roles = decide_roles(table, spec)
    schema, sample = schema_and_sample(roles, spec)
    check_bins(sample)
    if spec.refit:
        folds = plan_folds(sample, roles.rows.groups, roles.rows.late, spec.seed)
        held_out = folds.validation_rows
    else:
        learned, held_out = hold_out(sample, roles.rows.groups, roles.rows.late, spec.seed)
        roles = narrowed(whole, learned, spec)
        schema, sample = schema_and_sample(roles, spec)
        folds = plan_tuning(sample, roles.rows.groups, spec.seed)
    rows = roles.rows
    class_rows = dict(zip(rows.classes, np.bincount(rows.outcome).tolist(), strict=True))
    summary = DataSummary(
        rows=len(sample),
        defaults=sample.output.count_defaults(class_rows),
        class_rows=class_rows,
        rows_left_out=rows.left_out | _unused_rows(whole.rows, len(sample), len(held_out)),
        columns_set_aside=roles.set_aside,
        protected=roles.protected,
    )
    method: Method = "hold_out" if rows.late is None else "out_of_time"
    frame, weight = whole.frame[held_out], whole.rows.weight
    validation = ValidationRows(
        sample=replace(
            sample,
            matrix=schema.matrix(frame),
            outcome=whole.rows.outcome[held_out],
            weight=np.ones(len(held_out)) if weight is None else weight[held_out],
            groups=None,
        ),
        positions=whole.rows.positions[held_out],
        protected=tuple(map(frame.get_column, roles.protected)),
        method="nested_cross_validation" if folds.are_nested else method,
        periods=None
        if spec.date_column is None
        else _periods(whole.frame.get_column(spec.date_column), whole.rows),
    )
    warnings, inference, knock_outs = roles.warnings, None, tuple[str, ...]()
    if spec.rejects is not None:
        if rejects is None:
            raise InputError(
                "`rejects` needs the table of the rejected applicants.", field="rejects"
            )
        read = read_rejects(rejects, schema, roles.frame, spec.seed)
        sample, folds, inference = infer_rejects(sample, folds, read, spec.rejects)
        knock_outs = tuple(knock_out_warnings(rejects, whole))
        warnings = (*knock_outs, *warnings, inference.sentence, *read.warnings)
    return TrainingProblem(
        spec,
        schema,
        rows,
        sample,
        folds,
        validation,
        roles.columns,
        summary,
        warnings,
        inference,
        knock_outs,
    )


def _unused_rows(rows: Rows, learned: int, held_out: int) -> dict[str, int]:
    """Count the earlier rows of validation customers, which without a refit are not used."""
    count = len(rows.outcome) - learned - held_out
    return {"a customer who is in the validation period": count} if count > 0 else {}
