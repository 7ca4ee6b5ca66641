"""From a model's outputs to one figure of risk, with the same bits in any batch."""

from functools import cache, reduce

import numpy as np
from scipy.special import expit

from riskplane.models.arrays import Floats


def pd_of(log_odds: Floats) -> Floats:
    """PD = 1 / (1 + exp(-log-odds)), held strictly between 0 and 1 in floating point."""
    return expit(np.minimum(np.maximum(log_odds, -30.0), 30.0))


def risk_of(by_output: Floats) -> Floats:
    """Collapse axis 1, the outputs: the log-odds of default, or one figure for all the grades.

    For grades it is the least-squares slope of the logits from the best grade to the worst,
    sum_k w_k logit_k. Being linear, it keeps contributions exact.
    """
    if by_output.shape[1] == 1:
        return by_output[:, 0]
    # In order: the rounding of a matrix product, and of `np.sum`, depends on the batch.
    weights = slope_weights(by_output.shape[1])
    return reduce(np.add, (weight * by_output[:, k] for k, weight in enumerate(weights)))


@cache
def slope_weights(grades: int) -> tuple[float, ...]:
    """w_k = (k - mean k) / sum (k - mean k)^2"""
    centred = np.arange(grades) - (grades - 1) / 2
    return tuple((centred / np.sum(centred**2)).tolist())
