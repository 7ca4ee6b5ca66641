"""Which fields' shapes cost a model accuracy.

A small booster that knows no shapes learns what the model's out-of-fold log-odds still miss. Its
correction is split among the fields by their Shapley values, so that a pocket in one field goes to
that field and an interaction is shared. A field's cost is what its part alone wins back:

    AUC(log-odds + the field's part of the correction) - AUC(log-odds)

An outer fold learns the correction on its tuning rows and adds it to its validation rows, so the
figure is as far out of sample as the model's own.
"""

import lightgbm
import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.metrics.ranking import AucComparison, compare_auc
from riskplane.models.sampling.sample import Sample
from riskplane.models.training.candidate import Fitted
from riskplane.models.training.problem import TrainingProblem

_FREE_TREES = {
    "objective": "binary",
    "num_leaves": 12,
    "learning_rate": 0.2,
    "lambda_l2": 5.0,
    "max_bin": 63,
    "num_threads": 1,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbosity": -1,
}
_MOST_ROUNDS, _PATIENCE = 80, 8
_MOST_TUNING_ROWS, _MOST_VALIDATION_ROWS = 30_000, 8_000
_SIGNIFICANCE = 0.05
_LEAST_GAIN = 0.0005


def find_shape_costs(problem: TrainingProblem, fitted: Fitted) -> dict[str, AucComparison]:
    """Return the fields that win back more than chance explains, with a Bonferroni correction."""
    folds, random = problem.folds, np.random.default_rng(problem.spec.seed)
    sizes = [len(own) for own in fitted.validation if len(own)]
    kept = np.sort(random.permutation(sum(sizes))[:_MOST_VALIDATION_ROWS])
    held_out = problem.validation.sample.take(kept)
    fold_of_row = np.repeat(np.arange(len(sizes)), sizes)[kept]

    parts = np.zeros_like(held_out.matrix)
    for index, fold in enumerate(folds.outer_folds[: len(sizes)]):
        rows = np.concatenate([folds.splits[i].unseen[mask] for i, mask in fold.tuning.items()])
        some = random.permutation(len(rows))[:_MOST_TUNING_ROWS]
        correction = _correction(problem.sample, rows[some], fitted.tuning[index][some, 0])
        own = fold_of_row == index
        shapley = correction.predict(held_out.matrix[own], pred_contrib=True, num_threads=1)
        parts[own] = np.asarray(shapley)[:, :-1]

    log_odds, weight = np.concatenate(fitted.validation)[kept, 0], problem.validation_weight
    weight = None if weight is None else weight[kept]
    gains = {
        name: compare_auc(held_out.outcome, log_odds + part, log_odds, weight)
        for name, part in zip(problem.schema.names, parts.T, strict=True)
        if part.any() and problem.spec.monotone.get(name) != "free"
    }
    # Only a gain is looked for, so the test has one side.
    return {
        name: gain
        for name, gain in sorted(gains.items(), key=lambda found: -found[1].difference)
        if gain.difference >= _LEAST_GAIN and gain.p_value / 2 < _SIGNIFICANCE / len(gains)
    }


def _correction(sample: Sample, rows: Integers, log_odds: Floats) -> lightgbm.Booster:
    """Boost on the residuals. `rows` are shuffled, and a quarter of them decide when to stop."""
    categories = [column for column, field in enumerate(sample.fields) if field.categories]

    def dataset(part: slice) -> lightgbm.Dataset:
        own = sample.take(rows[part])
        return lightgbm.Dataset(
            own.matrix,
            own.outcome,
            weight=own.weight / sample.weight.mean(),
            init_score=log_odds[part],
            categorical_feature=categories,
        )

    quarter = len(rows) // 4
    return lightgbm.train(
        _FREE_TREES,
        dataset(slice(quarter, None)),
        _MOST_ROUNDS,
        valid_sets=[dataset(slice(quarter))],
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )
