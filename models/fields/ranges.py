"""A stretch of a number's values."""

import math
from collections.abc import Iterable

from riskplane.models.wording import number_text

Range = tuple[float | None, float | None]
"""It includes its ends. None leaves one open."""


def closed(ends: Range) -> tuple[float, float]:
    low, high = ends
    return -math.inf if low is None else low, math.inf if high is None else high


def without(whole: tuple[float, float], gaps: Iterable[tuple[float, float]]) -> list[Range]:
    """Return what the ascending gaps leave of a range."""
    (low, high), left = whole, list[Range]()
    for start, end in gaps:
        left.append((low, min(high, math.nextafter(start, -math.inf))))
        low = max(low, math.nextafter(end, math.inf))
    return [*left, (low, high)]


def range_text(ends: Range) -> str:
    low, high = map(number_text, closed(ends))
    if None not in ends:
        return f"{low} to {high}"
    return f"{low} or more" if ends[1] is None else f"{high} or less"
