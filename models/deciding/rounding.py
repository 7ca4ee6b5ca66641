"""Rounding of whole columns."""

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.expressions.decimals import DECADES, SCALES

_DECADES, _SCALES_TO_14_DIGITS = np.array(DECADES), np.maximum(np.array(SCALES) / 10, 1)


def rounded(values: Floats, decimals: int) -> Floats:
    """Agree with Python's `round` to the last bit, since logged scores must replay.

    `np.round` scales first, which can turn 2.67499999 into a tie.
    """
    scaled = values * 10.0**decimals
    whole = np.rint(scaled)
    result = whole / 10.0**decimals
    unsure = (np.abs(scaled - whole) == 0.5) | (np.abs(scaled) >= 2.0**52)
    for position in unsure.nonzero()[0]:
        result[position] = round(float(values[position]), decimals)
    return result


def without_noise(amounts: Floats) -> Floats:
    """Keep 14 digits. A PD comes from log-odds, so the digits after those are a float's errors."""
    scale = _SCALES_TO_14_DIGITS[np.searchsorted(_DECADES, amounts, side="right")]
    return np.rint(amounts * scale) / scale
