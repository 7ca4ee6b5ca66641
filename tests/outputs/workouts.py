"""Defaulted loans with their loss rates."""

import numpy as np
import polars as pl
from scipy.special import expit

QUICK_TREES = {"n_estimators": 30, "num_leaves": 6, "learning_rate": 0.15}


def mean_if_not_cured(ltv, collateral):
    return expit(-2.6 + 2.5 * ltv + 0.7 * (collateral == "flat"))


def workouts(rows=600, seed=0):
    """Loss rises with the loan-to-value ratio and for a flat. A fifth of the loans are cured."""
    random = np.random.default_rng(seed)
    ltv = random.uniform(0.3, 1.3, rows).round(4)
    collateral = random.choice(["house", "flat", "land"], rows)
    mean = mean_if_not_cured(ltv, collateral)
    lgd = random.beta(3 * mean, 3 * (1 - mean)) * (random.random(rows) > 0.2)
    sex = random.choice(["female", "male"], rows)
    return pl.DataFrame({"ltv": ltv, "collateral": collateral, "sex": sex, "lgd": lgd})
