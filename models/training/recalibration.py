"""A model's PDs, moved to fit newer outcomes. Every applicant keeps their rank.

new log-odds = intercept + slope x old log-odds,   slope > 0
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.evaluation.groups import Groups
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.lifetime.fitting import fit_curves
from riskplane.models.lifetime.observed import Lifetimes, ScoredLoans
from riskplane.models.metrics.backtests import effective_loans
from riskplane.models.metrics.results import Z_95, weights_or_ones
from riskplane.models.outputs.target import LifetimeOptions
from riskplane.models.report import Recalibration, Validation, VersionReport
from riskplane.models.sampling.group_probabilities import GroupProbabilities
from riskplane.models.training.calibration import calibrate_log_odds
from riskplane.models.training.candidate import Candidate
from riskplane.models.training.evaluating import signs_of_no_signal
from riskplane.models.training.links import TuningOutcomes

_LEAST_SLOPE = 0.1
_FEW_DEFAULTS = 100
_SIGNIFICANT_CHI_SQUARE = Z_95**2
_STILL_WHOLE = (
    "The card keeps its whole points, so only its base was fitted, to the nearest point. If its "
    "slope is wrong too, train it again."
)
_NO_LONGER_WHOLE = "The slope was fitted too, so the card's points are no longer whole."


@dataclass(frozen=True)
class RecentApplicants:
    """Applicants since the model was trained."""

    matrix: Floats
    defaulted: Floats
    """NaN where the outcome is not known. Such a row still shows what applicants look like."""
    groups: Mapping[str, Groups]
    source: str
    warnings: list[str]
    weight: Floats | None = None
    """The weights under which they look like the population."""
    weighting: str | None = None
    """A sentence on those weights."""
    lifetimes: tuple[LifetimeOptions, Lifetimes] | None = None
    """Each row's age and ending, if curves are to be fitted."""
    probabilities: Mapping[str, GroupProbabilities] = field(default_factory=dict)
    learned_from: str | None = None
    """Which of these rows the model was trained on, in words, if any."""


def recalibrate(
    model: CreditModel,
    report: VersionReport,
    newer: RecentApplicants,
    *,
    keep_slope: bool | None = None,
) -> Candidate:
    model.output.require_pd("there is none to recalibrate")
    started, known = time.process_time(), ~np.isnan(newer.defaulted)
    outcome = newer.defaulted[known].astype(np.int64)
    counts = np.bincount(outcome, minlength=2)
    if counts.min() < (minimum := model.output.min_rows_per_class):
        raise InputError(
            f"Recalibration needs {minimum} defaults and {minimum} good loans, and "
            f"{newer.source} has {counts[1]:,} and {counts[0]:,}."
        )
    weight = None if newer.weight is None else newer.weight[known] / newer.weight[known].mean()
    rows = TuningOutcomes(outcome, weights_or_ones(weight, len(outcome)), model.output)
    before = model.log_odds(newer.matrix[known])
    if newer.learned_from and keep_slope is None:
        keep_slope = True  # A slope that is fitted to the training rows makes a model too sure.
    if (card := report.scorecard) and (scale := card.whole_points):
        slope, intercept = _fit_line(before, rows, keep_slope is not False)
        if keep_slope is False:
            card = card.model_copy(update={"whole_points": None})
            report, of_points = report.model_copy(update={"scorecard": card}), [_NO_LONGER_WHOLE]
        else:
            intercept, of_points = round(intercept * scale.factor) / scale.factor, [_STILL_WHOLE]
    else:
        (slope, intercept), of_points = _fit_line(before, rows, keep_slope), []

    moved = model.rescaled(slope, intercept)
    everyone = moved.log_odds(newer.matrix)
    loans = None
    if newer.lifetimes:
        asked, lifetimes = newer.lifetimes
        loans = ScoredLoans(expit(everyone[:, 0]), lifetimes).were_seen()
        moved = moved.with_curves(fit_curves(loans, asked.window_months, asked.term_column))
    groups = {name: own.take(known) for name, own in newer.groups.items()}
    probabilities = {name: own.take(known) for name, own in newer.probabilities.items()}
    validation_set = ValidationSet(
        model.output,
        everyone[known],
        outcome,
        weight,
        groups,
        loans=loans,
        probabilities=probabilities,
    )
    metrics = validation_set.metrics()
    metric_warnings = no_signal = tuple(
        signs_of_no_signal(metrics, validation_set, report.importance)
    )
    if counts[1] < _FEW_DEFAULTS:
        metric_warnings += (f"It rests on only {counts[1]} defaults, so the new PDs are rough.",)
    tested = "test its ranking, and not its calibration"
    if newer.learned_from:
        tested = "are no fair test of it"
        metric_warnings += (
            f"The model learned from {newer.learned_from}, so the figures flatter its ranking"
            f"{', and only the level of its PDs was fitted' if keep_slope else ''}.",
        )
    inherited = [one for one in report.warnings if one not in report.warnings_of_figures]
    warnings = [*newer.warnings, *of_points, *metric_warnings]
    sentence = (
        f"Measured on the {len(outcome):,} outcomes of {newer.source}, to which its PDs were "
        f"fitted. So the figures {tested}. {newer.weighting or ''}"
    ).strip()
    changes = {
        "metrics": metrics,
        "curves": moved.curves,
        "no_signal": bool(no_signal),
        "warnings": tuple(dict.fromkeys([*metric_warnings, *inherited])),
        "warnings_of_figures": metric_warnings,
        "imported": report.imported
        and report.imported.model_copy(update={"scale_is_doubtful": False}),
        "validation": Validation(
            method="recalibration", sentence=sentence, rows=len(outcome), refitted=False
        ),
        "recalibration": Recalibration(
            slope=slope,
            intercept=intercept,
            source=newer.source,
            parent_mean_pd=np.average(expit(before[:, 0]), weights=weight),
        ),
        "reference": moved.output.drift_reference(
            moved.schema, newer.matrix, everyone, newer.weight
        ),
        "cpu_seconds": time.process_time() - started,
    }
    rescaled = _rescaled(report, slope, intercept).model_copy(update=changes)
    return Candidate(moved, rescaled, validation_set, warnings)


def _fit_line(
    log_odds: Floats, rows: TuningOutcomes, keep_slope: bool | None
) -> tuple[float, float]:
    """Return the slope and the intercept. Few outcomes move the slope only beyond chance.

    chi^2 = 2 n (log loss at a slope of 1 - log loss at the fitted slope)
    """

    def surplus(shift: float) -> float:
        return float(rows.weight @ (rows.outcome - expit(log_odds[:, 0] + shift)))

    level = float(brentq(surplus, -800, 800))
    if keep_slope:
        return 1.0, level
    fitted = calibrate_log_odds(log_odds, rows)
    if keep_slope is None and np.bincount(rows.outcome).min() < _FEW_DEFAULTS:
        gain = rows.log_loss(log_odds + level) - rows.log_loss(fitted(log_odds))
        if 2 * effective_loans(rows.outcome == 1, rows.weight) * gain < _SIGNIFICANT_CHI_SQUARE:
            return 1.0, level
    if fitted.slope < _LEAST_SLOPE:
        raise InputError(
            "The version hardly ranks these loans, so no recalibration can mend it. Train again."
        )
    return fitted.slope, float(fitted.shift[0])


def _rescaled(report: VersionReport, slope: float, intercept: float) -> VersionReport:
    """Return the report with every figure that is in log-odds brought to the new scale."""
    whole = report.model_dump()
    for part in ("effects", "age_test"):
        whole[part] = _scaled(whole[part], slope)
    if audit := whole["shape_audit"]:
        audit |= {part: _scaled(audit[part], slope) for part in ("against", "unused")}
    whole["importance"] = {name: slope * size for name, size in report.importance.items()}
    if card := whole["scorecard"]:
        card["intercept"] = intercept + slope * card["intercept"]
        card["fields"] = _scaled(card["fields"], slope)
        for statistics in card["statistics"].values():
            statistics["coefficient"] *= slope
    return VersionReport.model_validate(whole)


def _scaled(part: Any, slope: float) -> Any:
    if isinstance(part, list | tuple):
        return [_scaled(item, slope) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        key: slope * value
        if str(key).endswith("log_odds") and isinstance(value, float)
        else _scaled(value, slope)
        for key, value in part.items()
    }
