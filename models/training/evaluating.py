"""A fitted model's metrics and report."""

import time
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.definition import over_window
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.lifetime.fitting import fit_curves
from riskplane.models.metrics.ranking import AucComparison
from riskplane.models.outputs.base import Metrics
from riskplane.models.report import SuspectedLeak, SuspectedWrongLabel, VersionReport
from riskplane.models.sampling.rows import Rows
from riskplane.models.sampling.sample import Sample
from riskplane.models.training.candidate import Candidate, Fitted, OutOfFoldPredictions
from riskplane.models.training.effects import check_scored_age, describe_effects
from riskplane.models.training.links import FITTERS
from riskplane.models.training.problem import TrainingProblem
from riskplane.models.training.shape_audit import audit_shapes
from riskplane.models.wording import listed

_LIBRARIES = ("riskplane", "numpy", "scipy", "scikit-learn", "lightgbm", "numba", "polars")
_MOST_SUSPECTED_LABELS = 100
# This is in log-odds, and is under a hundredth of a point on the default scale.
_NO_EFFECT = 1e-4
_FLAT = (
    "No field predicts the outcome. This model gives every applicant the same score, so "
    "it cannot tell one from another. Do not lend on it."
)
_NO_SIGNAL = "It found no sure signal in the fields, so its scores and reasons may be noise."
_GIVEN_BINS = (
    "The bins were given, and not learned inside each fold. If they were chosen on these "
    "same rows, the figures flatter the card a little."
)


def evaluate(problem: TrainingProblem, algorithm: str, fitted: Fitted, started: float) -> Candidate:
    """Measure a fitted model. `started` is the fit's first reading of `time.process_time`."""
    model, leaks, card = problem.model_of(fitted), find_suspected_leaks(problem), fitted.scorecard
    shapes = dict(fitted.shapes or problem.shapes)
    stated = {name: one for name, one in problem.shapes.items() if one.stated} if card else {}
    has_given_bins = card and problem.spec.refit and (problem.original or problem.spec).bins
    optimism = [_GIVEN_BINS] if has_given_bins else []
    loans, definition = problem.scored_loans(fitted), problem.spec.definition
    if loans and (asked := problem.spec.lifetime):
        model = model.with_curves(fit_curves(loans, asked.window_months, asked.term_column))
        definition = over_window(definition, asked.window_months)
    if card:
        problem = problem.scoring_only(shapes, {n: one.why for n, one in card.dropped.items()})
    sample, seed, shift = problem.sample, problem.spec.seed, problem.population_shift
    model = model.on_fields(problem.schema).rescaled(1.0, shift).with_shapes(shapes)
    rows, held_out = problem.validation_set(model, fitted.validation), problem.validation.sample
    audit = audit_shapes(model, shapes, sample.matrix, sample.weight, seed) if shapes else None
    served = model.log_odds(held_out.matrix)
    unhonoured = [
        f"{algorithm} cannot honour {option}, so it is not recommended."
        for option in fitted.unhonoured_options
    ]
    report = build_report(
        model,
        sample,
        rows,
        seed,
        started,
        warnings=[*_pair_warnings(leaks), *problem.knock_outs],
        notes=[*optimism, *fitted.warnings, *unhonoured],
        of_figures=optimism,
        algorithm=algorithm,
        validation=problem.describe_validation(is_blend=fitted.blend_weights is not None),
        parameters=fitted.parameters,
        data=problem.summary,
        definition=definition,
        shapes=stated | shapes,
        keeps_shapes=fitted.keeps_shapes,
        monotone=fitted.keeps_shapes and all(one.shape != "free" for one in shapes.values()),
        shape_audit=audit,
        shape_costs=_shape_costs(problem, fitted) if audit and fitted.keeps_shapes else {},
        suspected_leaks=leaks,
        scorecard=card and card.model_copy(update={"intercept": card.intercept + shift}),
        reject_inference=problem.reject_inference,
        blend_weights=fitted.blend_weights,
        doubtful_rows=_suspected_wrong_labels(problem.rows, fitted.discounts),
        reference=model.output.drift_reference(model.schema, held_out.matrix, served, rows.weight),
        unhonoured_options=fitted.unhonoured_options,
    )
    loss = problem.folds.tuning_loss(fitted.tuning)
    out_of_fold = OutOfFoldPredictions(
        fitted.tuning, fitted.validation, loss, rows.outcome, rows.row_weights
    )
    job_warnings = [*_pair_warnings(leaks), *problem.warnings]
    rows = replace(rows, loans=loans, refitted_log_odds=served if problem.spec.refit else None)
    return Candidate(model, report, rows, job_warnings, out_of_fold.to_bytes())


def build_report(
    model: CreditModel,
    sample: Sample,
    rows: ValidationSet,
    seed: int,
    started: float,
    /,
    *,
    warnings: list[str],
    notes: list[str],
    of_figures: list[str],
    **own: Any,
) -> VersionReport:
    """Measure any model, trained or imported. `own` has the rest of the report's fields.

    `warnings` come before those about the metrics, and `notes` after them. `of_figures` lists
    those of either that a recalibration would outdate.
    """
    metrics, audit = rows.metrics(), own["shape_audit"]
    importance, effects = describe_effects(model, sample.population, seed)
    age_test = check_scored_age(model, sample, seed)
    no_signal = signs_of_no_signal(metrics, rows, importance)
    of_metrics = [*no_signal, *metrics.small_sample_warnings()]
    warnings = [*warnings, *of_metrics, *notes]
    if audit and audit.broken:
        warnings.append(audit.sentence)
    if age_test and age_test.passed is False:
        warnings.append(age_test.sentence)
    versions = {name: version(name) for name in _LIBRARIES}
    return VersionReport(
        metrics=metrics,
        curves=model.curves,
        importance=importance,
        effects=effects,
        no_signal=bool(no_signal),
        age_test=age_test,
        warnings=tuple(warnings),
        warnings_of_figures=(*of_metrics, *of_figures),
        cpu_seconds=time.process_time() - started,
        **{"seed": seed, "library_versions": versions} | own,
    )


def _shape_costs(problem: TrainingProblem, fitted: Fitted) -> dict[str, AucComparison]:
    if not FITTERS[problem.sample.output.link].has_auc:
        return {}
    # Imported here, since LightGBM takes longer to load than the fits that need none take to run.
    from riskplane.models.training.shape_costs import find_shape_costs

    return find_shape_costs(problem, fitted)


def signs_of_no_signal(
    metrics: Metrics, rows: ValidationSet, importance: dict[str, float]
) -> list[str]:
    warnings = [
        f"{sign}: this model may be no better than chance. {_NO_SIGNAL}"
        for sign in metrics.signs_of_chance(rows)
    ]
    return [_FLAT, *warnings] if max(importance.values()) < _NO_EFFECT else warnings


def _suspected_wrong_labels(
    rows: Rows, discounts: Floats | None
) -> tuple[SuspectedWrongLabel, ...]:
    if discounts is None:
        return ()
    # The loans that one row counts are alike, so the first stands for them all.
    _, firsts = np.unique(rows.positions, return_index=True)
    return tuple(
        SuspectedWrongLabel(
            row=rows.positions[index] + 1,
            label=rows.classes[rows.outcome[index]],
            discount=discounts[index],
        )
        for index in firsts[np.argsort(-discounts[firsts], kind="stable")][:_MOST_SUSPECTED_LABELS]
        if discounts[index] > 0
    )


def find_suspected_leaks(problem: TrainingProblem) -> tuple[SuspectedLeak, ...]:
    alone = {c.name: c.why for c in problem.columns if c.role == "possible_leak"}
    found: dict[tuple[str, ...], str] = {(name,): why for name, why in alone.items()}
    fitter = FITTERS[problem.sample.output.link]
    for pair in fitter.leaking_pairs(problem.sample.observed(), list(alone), problem.spec.seed):
        first, second = (listed([name]) for name in pair.fields)
        found[pair.fields] = (
            f"By itself, the {pair.rule} of {first} and {second} has an AUC of {pair.auc:.2f}."
        )
    return tuple(
        SuspectedLeak(fields=fields, why=why, vouched_for=set(fields) <= set(problem.spec.roles))
        for fields, why in found.items()
    )


def _pair_warnings(leaks: tuple[SuspectedLeak, ...]) -> list[str]:
    """Return one warning for all the pairs. A single column has its warning from its role."""
    pairs = [leak for leak in leaks if len(leak.fields) == 2]
    if not pairs:
        return []
    others = [name for leak in pairs for name in leak.fields if name not in pairs[0].fields]
    also = f" Other such pairs hold {listed(dict.fromkeys(others))}." if others else ""
    return [
        f"A pair of fields may give the outcome away. {pairs[0].why}{also} If one is not known "
        "when the applicant is scored, set it aside and train again before trusting any figure."
    ]
