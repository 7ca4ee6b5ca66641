"""Rounding of whole columns that agrees with Python's `round`, to the last bit."""

import numpy as np

from riskplane.models.arrays import Floats


def rounded(values: Floats, decimals: int) -> Floats:
    """`np.round` scales first, which can turn 2.67499999 into a tie. Logged scores must replay."""
    scaled = values * 10.0**decimals
    whole = np.rint(scaled)
    result = whole / 10.0**decimals
    unsure = (np.abs(scaled - whole) == 0.5) | (np.abs(scaled) >= 2.0**52)
    for position in unsure.nonzero()[0]:
        result[position] = round(float(values[position]), decimals)
    return result
