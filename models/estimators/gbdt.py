"""LightGBM on an encoding, grown a few trees at a time so that a search can stop early."""

from typing import Any

import lightgbm

from riskplane.models.arrays import Floats
from riskplane.models.encoding.encodings import Encoding
from riskplane.models.sampling.sample import totals


def start_booster(encoding: Encoding, parameters: dict[str, Any], threads: int) -> lightgbm.Booster:
    """Return a booster with no trees yet. `parameters` uses LightGBM's names, not aliases."""
    sample = encoding.sample
    objective = sample.output.lightgbm_objective
    if encoding.directions.any():
        objective["monotone_constraints"] = encoding.directions.tolist()
    # Column-wise histograms add up in one order on any number of threads.
    running = {"num_threads": threads, "force_col_wise": True, "deterministic": True}
    # Without the filter, a table too small for any split gives flat trees and not an error.
    quiet = {"verbosity": -1, "metric": "none", "feature_pre_filter": False}
    settings = parameters | objective | running | quiet
    categorical = [n for n, feature in enumerate(encoding.features) if feature.categorical]
    data = lightgbm.Dataset(
        encoding.training_columns(),
        sample.outcome,
        weight=None if (sample.weight == 1).all() else sample.weight,
        categorical_feature=categorical,
        params=settings,
    )
    return lightgbm.Booster(settings, data)


def grow(booster: lightgbm.Booster, rounds: int) -> None:
    for _ in range(rounds):
        booster.update()


def field_relevance(encoding: Encoding, seed: int, threads: int) -> Floats:
    """Return each field's gain in a small booster, which sees interactions too."""
    quick = {"num_leaves": 12, "extra_trees": True, "max_bin": 31, "lambda_l2": 2, "seed": seed}
    booster = start_booster(encoding, quick, threads)
    grow(booster, 100)
    gains = booster.feature_importance("gain")
    return totals(encoding.encoder.fields, gains, len(encoding.sample.fields)) + 1e-6
