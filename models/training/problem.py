"""A table and a request, made ready to learn from. Every fit of a job arrives at the same one."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit, logit

from riskplane.models.arrays import Floats, Integers
from riskplane.models.binning.field_bins import check_bins
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.evaluation.groups import MIN_GROUP_ROWS, Groups, groups_of
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.fields.schema import InputSchema
from riskplane.models.fields.shapes import Shape
from riskplane.models.lifetime.observed import ScoredLoans
from riskplane.models.outputs import DEFAULT
from riskplane.models.parsing.table import SampleCounts, Table, unnamed
from riskplane.models.report import DataSummary, Periods, RejectInference, Validation
from riskplane.models.roles.decision import Roles, decide_roles
from riskplane.models.roles.derived import with_derived
from riskplane.models.roles.sampling import restricted_to_rows, schema_and_sample
from riskplane.models.roles.verdict import ColumnRole
from riskplane.models.sampling.columns import with_kinds
from riskplane.models.sampling.group_probabilities import (
    GroupProbabilities,
    probability_warnings,
    read_probabilities,
)
from riskplane.models.sampling.labels import as_text
from riskplane.models.sampling.lifetimes import check_months
from riskplane.models.sampling.rows import Rows, early_rows
from riskplane.models.sampling.sample import Sample
from riskplane.models.sampling.weights import population_factors
from riskplane.models.specification import TrainingSpec, check
from riskplane.models.training.candidate import Fitted
from riskplane.models.training.folds import Folds, hold_out, plan_folds, plan_tuning
from riskplane.models.training.learners.base import Refit
from riskplane.models.training.links import FITTERS
from riskplane.models.training.reject_inference import infer_rejects
from riskplane.models.training.rejects import knock_out_warnings, read_rejects

_HOW_VALIDATED = {
    "nested_cross_validation": "by nested cross-validation on all {rows:,} rows, "
    "each with encoders, {learned} that never saw it",
    "hold_out": "on {rows:,} held-out rows that its encoders, {learned} never saw",
    "out_of_time": "out of time, on {rows:,} late rows that its encoders, {learned} never saw",
}
_NOT_REFITTED = "It was not refitted: the stored version is the one they tested."


@dataclass(frozen=True)
class ValidationRows:
    """The validation rows, in the order of the outer folds' predictions."""

    sample: Sample
    positions: Integers
    """Their row numbers in the table, from 0."""
    groups: dict[str, Groups]
    probabilities: dict[str, GroupProbabilities]
    periods: Periods | None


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
    watched_matrix: Floats | None = None
    """The field matrix of `rows.watched`, if the job fits curves."""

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

    def model_of(self, refit: Refit) -> CreditModel:
        return CreditModel(self.schema, refit.components, refit.intercept, self.sample.output)

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """The fields' monotonic constraints, as found on the rows that the models learn from."""
        return FITTERS[self.sample.output.link].shapes(self.sample)

    @property
    def _left_out(self) -> SampleCounts | None:
        """A sample's counts, unless the job reads endings, which indeterminate loans have too."""
        return None if self.spec.lifetime else self.summary.counts

    @property
    def population_rate(self) -> float | None:
        """The true default rate, if it is stated or the sample leaves indeterminate loans out."""
        if self.spec.population_default_rate is None and (counts := self._left_out):
            return counts.with_indeterminates(self.sample.mean_risk)
        return self.spec.population_default_rate

    @property
    def population_shift(self) -> float:
        """logit(population rate) - logit(sample rate), for the log-odds of oversampled data.

        The sample rate is the weighted one, so weights that already correct it are not doubled.
        """
        rate = self.population_rate
        return 0.0 if rate is None else float(logit(rate) - logit(self.sample.mean_risk))

    @property
    def validation_weight(self) -> Floats | None:
        """The weights, if any, under which the validation rows look like the population."""
        rate, own = self.population_rate, self.sample.mean_risk
        rows = self.validation.sample
        if rate is None:
            return None if self.rows.weight is None else rows.weight
        return rows.weight * population_factors(own, rate)[rows.outcome]

    def validation_set(self, stored: CreditModel, by_fold: list[Floats]) -> ValidationSet:
        """Return the validation set. Without a refit it has the stored model's exact log-odds."""
        rows = self.validation
        log_odds = np.concatenate(by_fold) + self.population_shift
        if not self.spec.refit:
            log_odds = stored.log_odds(rows.sample.matrix)
        return ValidationSet(
            stored.output,
            log_odds,
            rows.sample.outcome,
            self.validation_weight,
            rows.groups,
            rows.positions,
            probabilities=rows.probabilities,
        )

    def scored_loans(self, fitted: Fitted) -> ScoredLoans | None:
        """Return the loans for the curves, each with its out-of-fold PD if it has one."""
        if self.rows.watched is None or self.watched_matrix is None:
            return None
        positions, lifetimes = self.rows.watched
        log_odds = np.empty(positions.max() + 1)
        log_odds[positions] = self.model_of(fitted).log_odds(self.watched_matrix)[:, 0]
        tuned = self.folds.tuning_rows
        is_real = tuned < len(self.rows.positions)  # The others are rejected applicants.
        log_odds[self.rows.positions[tuned[is_real]]] = fitted.tuning[-1][is_real, 0]
        log_odds[self.validation.positions] = np.concatenate(fitted.validation)[:, 0]
        return ScoredLoans(expit(log_odds[positions]), lifetimes).were_seen()

    def describe_validation(self, *, is_blend: bool) -> Validation:
        """Describe the validation, with a sentence for each way in which its rows are weighted."""
        rows, refit, rate = self.validation, self.spec.refit, self.spec.population_default_rate
        method = "hold_out" if self.rows.late is None else "out_of_time"
        method = "nested_cross_validation" if self.folds.are_nested else method
        learned = "tuning, calibration and blend weights" if is_blend else "tuning and calibration"
        unused = self.folds.unused_rows
        sentences = [
            f"Validated {_HOW_VALIDATED[method].format(rows=len(rows.sample), learned=learned)}.",
            f"Nor did they see {unused:,} earlier rows of the same customers." if unused else None,
            "The version was then refitted on all rows." if refit else _NOT_REFITTED,
            self.rows.weighting,
        ]
        if rate is not None:
            whose = "table's" if refit else "training rows'"
            own = "default rate" if self.rows.weight is None else "weighted default rate"
            sentences.append(
                f"PDs, rates and metrics are moved from the {whose} {own} of "
                f"{100 * self.sample.mean_risk:.3g}% to the stated true rate of {100 * rate:.3g}%."
            )
        elif (counts := self._left_out) and counts.indeterminate:
            sentences.append(
                f"The sample's {counts.indeterminate:,} indeterminate loans were left out of "
                "fitting. PDs, rates and metrics count them as good."
            )
        if self.reject_inference:
            sentences.append("The metrics are of accepted loans alone, whose outcomes are real.")
        if self.validation_weight is not None:
            sentences.append("Counts of rows and defaults are not weighted.")
        return Validation(
            method=method,
            sentence=" ".join(filter(None, sentences)),
            rows=len(rows.sample),
            refitted=refit,
            periods=rows.periods,
        )


def prepare(table: Table, spec: TrainingSpec, rejects: Table | None = None) -> TrainingProblem:
    table = with_derived(table, spec)
    if spec.lifetime:
        check_months(spec.lifetime.columns, table.spellings)
    check(spec, table.kinds, table.frame, table.sources, table.notes)
    whole = roles = decide_roles(table, spec)
    schema, sample = schema_and_sample(roles, spec)
    check_bins(sample)
    near_copies = tuple(_near_copy_warnings(sample))
    if spec.refit:
        folds = plan_folds(sample, roles.rows.groups, roles.rows.late, spec.seed)
        held_out = folds.validation_rows
    else:
        learned, held_out = hold_out(sample, roles.rows.groups, roles.rows.late, spec.seed)
        roles = restricted_to_rows(whole, learned, spec)
        schema, sample = schema_and_sample(roles, spec)
        folds = plan_tuning(sample, roles.rows.groups, spec.seed)
    rows = roles.rows
    if (unused := len(whole.rows.outcome) - len(sample) - len(held_out)) > 0:
        # Without a refit, the earlier rows of validation customers are not used.
        left_out = rows.left_out | {"a customer who is in the validation period": unused}
        rows = replace(rows, left_out=left_out)
    summary = DataSummary.of(rows, sample.output, roles.set_aside, roles.protected)
    summary = summary.model_copy(update={"group_probabilities": spec.group_probabilities})
    if rows.classes == DEFAULT.classes:
        counts = table.counts if spec.lifetime else table.counts_of(spec.target)
        summary = summary.model_copy(update={"counts": counts})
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
        groups={
            name: groups_of(frame.get_column(name))
            for name in roles.protected
            if name not in spec.probability_columns
        },
        probabilities=read_probabilities(spec.group_probabilities, frame),
        periods=_periods(whole, spec.date_column),
    )
    small_groups = probability_warnings(validation.probabilities, MIN_GROUP_ROWS)
    warnings = (*roles.warnings, *near_copies, *small_groups)
    problem = TrainingProblem(
        spec, schema, rows, sample, folds, validation, roles.columns, summary, warnings
    )
    if rows.watched:
        kinds = spec.stated_kinds | {f.name: f.kind for f in schema.fields if f.kind == "category"}
        watched = with_kinds(table.frame, kinds)[rows.watched.positions]
        problem = replace(problem, watched_matrix=schema.matrix(watched))
    if spec.rejects is None:
        return problem
    if rejects is None:
        raise InputError("`rejects` needs the table of the rejected applicants.", field="rejects")
    read = read_rejects(rejects, schema, roles.frame, spec.seed)
    sample, folds, inference = infer_rejects(sample, folds, read, spec.rejects)
    knock_outs = tuple(knock_out_warnings(rejects, whole))
    return replace(
        problem,
        sample=sample,
        folds=folds,
        warnings=(*knock_outs, *warnings, inference.sentence, *read.warnings),
        reject_inference=inference,
        knock_outs=knock_outs,
    )


def _near_copy_warnings(sample: Sample) -> Iterator[str]:
    if sample.near_copies:
        yield (
            f"{sample.near_copies:,} of the {len(sample):,} rows have a near-copy, as when a table "
            "is padded with jittered rows or lists a customer several times. Each was kept in one "
            "fold with its copies, so that validation does not count remembering them as skill."
        )


def _periods(roles: Roles, date_column: str | None) -> Periods | None:
    """Return the periods of an out-of-time split."""
    if date_column is None or (is_late := roles.rows.late) is None:
        return None
    dates = unnamed(roles.frame.get_column(date_column))
    early = dates.filter(early_rows(is_late, roles.rows.groups)).sort()
    ends = as_text(pl.concat([early[[0, -1]], dates.filter(is_late).sort()[[0, -1]]]))
    return Periods(**dict(zip(Periods.model_fields, ends, strict=True)))
