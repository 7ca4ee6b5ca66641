"""Which fields' shapes cost a model accuracy.

One field at a time, a free correction is added to the model's out-of-fold log-odds. It is a step
for each bin of the field, and one more for each coarse bin at each level of the model's own risk:

    step = sum w (y - p) / (sum w p (1 - p) + ridge),   over the bin's rows

An outer fold learns the steps on its tuning rows and adds them to its validation rows, so the AUC
that they win back is as far out of sample as the model's own.
"""

import numpy as np
from scipy.special import expit

from riskplane.models.arrays import Floats, Integers
from riskplane.models.evaluation.bins import Bins
from riskplane.models.evaluation.metrics import AucComparison, compare_auc
from riskplane.models.features.sample import totals
from riskplane.models.features.schema import Field
from riskplane.models.training.candidate import Fitted
from riskplane.models.training.problem import TrainingProblem

_FINE_AND_COARSE = (40, 8)
_LEVELS = np.array([0.4, 0.7, 0.9])
_RIDGE = 20.0
_ROUNDS = 2
_SIGNIFICANCE = 0.05
_LEAST_GAIN = 0.0005


def find_shape_costs(problem: TrainingProblem, fitted: Fitted) -> dict[str, AucComparison]:
    """The fields that win back more than chance explains, allowing for how many were tried."""
    sample, held_out, folds = problem.sample, problem.validation.sample, problem.folds
    validation = [own[:, 0] for own in fitted.validation if len(own)]
    ends = np.cumsum([len(own) for own in validation])[:-1]
    tuning_rows = [
        np.concatenate([folds.splits[split].unseen[mask] for split, mask in fold.tuning.items()])
        for fold in folds.outer_folds[: len(validation)]
    ]
    gains = {}
    for column, field in enumerate(sample.fields):
        if problem.shapes[field.name].shape == "free":
            continue
        values = np.append(sample.matrix[:, column], held_out.matrix[:, column])
        bins = np.column_stack([_bins(field, values, count) for count in _FINE_AND_COARSE])
        by_fold = zip(tuning_rows, np.split(bins[len(sample) :], ends), validation, strict=True)
        corrected = [
            _corrected(
                np.vstack([bins[rows], own_bins]),
                np.append(fitted.tuning[fold], log_odds),
                sample.outcome[rows],
                sample.weight[rows],
            )
            for fold, (rows, own_bins, log_odds) in enumerate(by_fold)
        ]
        gain = compare_auc(
            held_out.outcome,
            np.concatenate(corrected),
            np.concatenate(validation),
            problem.validation_weight,
        )
        # Only a gain is looked for, so the test has one side.
        if gain.difference >= _LEAST_GAIN and gain.p_value / 2 < _SIGNIFICANCE / len(sample.fields):
            gains[field.name] = gain
    return dict(sorted(gains.items(), key=lambda found: -found[1].difference))


def _bins(field: Field, values: Floats, count: int) -> Integers:
    if field.kind == "category":  # an unseen one is -1
        return np.nan_to_num(values + 1, nan=len(field.categories) + 1).astype(np.int64)
    return Bins.of_numbers(values, field.special_codes, count).assign(values)


def _corrected(bins: Integers, log_odds: Floats, outcome: Integers, weight: Floats) -> Floats:
    """The first rows, whose outcomes are given, set the steps. Returns the others' new log-odds."""
    tuning, weight = slice(len(outcome)), weight / weight.mean()
    level = np.searchsorted(np.quantile(log_odds[tuning], _LEVELS), log_odds)
    fine, coarse = bins.T
    for cells in _ROUNDS * [fine, coarse * (len(_LEVELS) + 1) + level]:
        pd, size = expit(log_odds[tuning]), cells.max() + 1
        gradient = totals(cells[tuning], weight * (outcome - pd), size)
        curvature = totals(cells[tuning], weight * pd * (1 - pd), size)
        log_odds = log_odds + (gradient / (curvature + _RIDGE))[cells]
    return log_odds[len(outcome) :]
