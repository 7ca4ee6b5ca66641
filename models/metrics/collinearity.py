"""How much the fields of a scorecard overlap."""

from collections.abc import Sequence

import numpy as np

from riskplane.models.arrays import Floats

_LEAST_OWN_SHARE = 1e-4


def correlations(columns: Floats, weight: Floats, others: Sequence[int]) -> Floats:
    """Return Pearson's correlations (columns, others). A constant column has 0 with any other."""
    share = weight / weight.sum()
    centred = (columns - share @ columns) * np.sqrt(share)[:, None]
    spread = np.linalg.norm(centred, axis=0)
    centred /= np.where(spread > 1e-12, spread, np.inf)
    found = np.clip(centred.T @ centred[:, others], -1, 1)
    found[others, range(len(others))] = 1
    return found


def variance_inflation(correlation: Floats) -> Floats:
    """Return each column's variance inflation factor, 1 / (1 - R^2), up to 10,000."""
    inverse = np.linalg.inv(correlation + 1e-10 * np.eye(len(correlation)))
    return np.clip(inverse.diagonal(), 1, 1 / _LEAST_OWN_SHARE)
