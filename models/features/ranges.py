"""A stretch of a number's values."""

import math

from riskplane.models.wording import number_text

Range = tuple[float | None, float | None]
"""It includes its ends. None leaves one open."""


def closed(ends: Range) -> tuple[float, float]:
    low, high = ends
    return -math.inf if low is None else low, math.inf if high is None else high


def range_text(ends: Range) -> str:
    low, high = map(number_text, closed(ends))
    if None not in ends:
        return f"{low} to {high}"
    return f"{low} or more" if ends[1] is None else f"{high} or less"
