"""How much the fields of a scorecard overlap."""

from collections.abc import Sequence

import numpy as np

from riskplane.models.arrays import Floats

_LEAST_OWN_SHARE = 1e-4


def correlations(columns: Floats, weight: Floats, others: Sequence[int]) -> Floats:
    """(columns, others): Pearson's. A constant column has 0 with every other."""
    share = weight / weight.sum()
    centred = (columns - share @ columns) * np.sqrt(share)[:, None]
    spread = np.linalg.norm(centred, axis=0)
    centred /= np.where(spread > 1e-12, spread, np.inf)
    found = np.clip(centred.T @ centred[:, others], -1, 1)
    found[others, range(len(others))] = 1
    return found


def variance_inflation(correlation: Floats) -> Floats:
    """1 / (1 - R^2) of each column on the others, the inverse's diagonal. At most 10,000."""
    inverse = np.linalg.inv(correlation + 1e-10 * np.eye(len(correlation)))
    return np.clip(inverse.diagonal(), 1, 1 / _LEAST_OWN_SHARE)
