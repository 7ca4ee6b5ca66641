"""A model's PDs, moved to fit newer outcomes. Every applicant keeps their rank.

new log-odds = intercept + slope x old log-odds,   slope > 0
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.evaluation.groups import Groups
from riskplane.models.evaluation.metrics import binary_metrics
from riskplane.models.evaluation.results import weights_or_ones
from riskplane.models.evaluation.stability import Reference
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.features.rows import MIN_PER_OUTCOME
from riskplane.models.policy import Policy
from riskplane.models.report import Recalibration, Validation, VersionReport
from riskplane.models.training.calibration import TuningOutcomes, calibrate_log_odds
from riskplane.models.training.candidate import Candidate
from riskplane.models.training.out_of_fold import OutOfFoldPredictions

_LEAST_SLOPE = 0.1
_FEW_DEFAULTS = 100


@dataclass(frozen=True)
class Newer:
    """Applicants since the model was trained."""

    matrix: Floats
    defaulted: Floats
    """NaN where the outcome is not known. Such a row still shows what applicants look like."""
    groups: Mapping[str, Groups]
    source: str
    warnings: list[str]
    weight: Floats | None = None


def recalibrate(
    model: CreditModel,
    report: VersionReport,
    newer: Newer,
    *,
    keep_slope: bool = False,
    population_default_rate: float | None = None,
) -> Candidate:
    started, known = time.process_time(), ~np.isnan(newer.defaulted)
    if newer.weight is not None:
        known &= newer.weight > 0
    outcome = newer.defaulted[known].astype(np.int64)
    counts = np.bincount(outcome, minlength=2)
    if counts.min() < MIN_PER_OUTCOME:
        raise InputError(
            f"Recalibration needs {MIN_PER_OUTCOME} defaults and {MIN_PER_OUTCOME} good loans, and "
            f"{newer.source} has {counts[1]:,} and {counts[0]:,}."
        )
    weight = None if newer.weight is None else newer.weight[known] / newer.weight[known].mean()
    if (rate := population_default_rate) is not None:
        factors = len(outcome) * np.array([1 - rate, rate]) / np.bincount(outcome, weight)
        weight = factors[outcome] * weights_or_ones(weight, len(outcome))
    rows = TuningOutcomes(outcome, weights_or_ones(weight, len(outcome)), 1)
    before = model.log_odds(newer.matrix[known])
    slope, intercept = _line(before, rows, keep_slope)

    moved = model.rescaled(slope, intercept)
    everyone = moved.log_odds(newer.matrix)
    groups = {name: own.take(known) for name, own in newer.groups.items()}
    validation_set = ValidationSet(everyone[known], outcome, weight, groups)
    warnings = [*newer.warnings]
    if counts[1] < _FEW_DEFAULTS:
        warnings.append(f"It rests on only {counts[1]} defaults, so the new PDs are rough.")
    sentence = (
        f"Measured on the {len(outcome):,} outcomes of {newer.source}, to which its PDs were "
        "fitted. So the figures test its ranking, and not its calibration."
    )
    changes = {
        "metrics": binary_metrics(outcome, validation_set.pd, weight, Policy().decline_cutoff),
        "validation": Validation(
            method="recalibration", sentence=sentence, rows=len(outcome), refitted=False
        ),
        "recalibration": Recalibration(
            slope=slope,
            intercept=intercept,
            source=newer.source,
            parent_mean_pd=np.average(expit(before[:, 0]), weights=weight),
        ),
        "reference": Reference.build(
            moved.schema, newer.matrix, everyone, weight if known.all() else None
        ),
        "cpu_seconds": time.process_time() - started,
    }
    log_odds = [validation_set.log_odds]
    loss = rows.log_loss(validation_set.log_odds)
    out_of_fold = OutOfFoldPredictions(log_odds, log_odds, loss, outcome, rows.weight)
    rescaled = _rescaled(report, slope, intercept).model_copy(update=changes)
    return Candidate(moved, rescaled, validation_set, warnings, out_of_fold.to_bytes())


def _line(log_odds: Floats, rows: TuningOutcomes, keep_slope: bool) -> tuple[float, float]:
    def surplus(shift: float) -> float:
        return float(rows.weight @ (rows.outcome - expit(log_odds[:, 0] + shift)))

    if keep_slope:
        return 1.0, float(brentq(surplus, -800, 800))
    fitted = calibrate_log_odds(log_odds, rows)
    if fitted.slope < _LEAST_SLOPE:
        raise InputError(
            "The version hardly ranks these loans, so no recalibration can mend it. Train again."
        )
    return fitted.slope, float(fitted.shift[0])


def _rescaled(report: VersionReport, slope: float, intercept: float) -> VersionReport:
    """With every figure that is in log-odds brought to the new scale."""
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
