"""Categories that are bands of a number, such as `< 1 year`, `2 years` and `10+ years`."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

_LEAST_BANDS = 3
# A digit that follows a letter belongs to a code, such as A11.
_NUMBER = re.compile(
    r"(?<![^\W\d])(?<![\d.,])(?P<sign>(?<![\w%])(?<![\w%] )-)?"
    r"(?P<digits>[1-9]\d{0,2}(?:[.,]\d{3})+(?!\d)|\d+)(?:[.,](?P<decimals>\d+))?"
    r"(?:\s?(?P<multiplier>k|m|mn|million)\b)?"
    r"(?:\+?\s*(?P<unit>day|week|month|year|yr|mo)s?\b)?",
    re.IGNORECASE,
)
_DAYS = {"day": 1, "week": 7, "month": 30, "mo": 30, "year": 360, "yr": 360}
_MULTIPLIERS = {"": 1, "k": 1e3, "m": 1e6, "mn": 1e6, "million": 1e6}
_BELOW = re.compile(r"<|≤|-\s*inf|\b(under|below|less|fewer|up to)\b", re.IGNORECASE)
_ABOVE = re.compile(r">|≥|\+|\binf|\b(over|above|more|older)\b", re.IGNORECASE)


class _Band(NamedTuple):
    low: float
    side: int
    """-1 for everything under the number, 1 for everything over it, and otherwise 0."""
    high: float
    is_marked: bool
    """Whether it says more than a bare number, which could be a code."""


def band_order(labels: Sequence[str]) -> list[int]:
    """Return the bands' positions, lowest first, or none unless most labels are ordered bands."""
    numbers = [list(_NUMBER.finditer(label[:100])) for label in labels]
    units = {_DAYS[one["unit"].lower()] for own in numbers for one in own if one["unit"]}
    if units and any(one["multiplier"] in ("m", "M") for own in numbers for one in own):
        return []  # Beside years, `6M` is not six million.
    # Where there is just one unit, a band such as `10+` may leave it out.
    usual = units.pop() if len(units) == 1 else 1
    read = (_read_band(label, own, usual) for label, own in zip(labels, numbers, strict=True))
    bands = {at: band for at, band in enumerate(read) if band}
    order = sorted(bands, key=bands.__getitem__)
    are_enough = len(bands) >= max(_LEAST_BANDS, len(labels) / 2)
    steps = pairwise(bands[at] for at in order)
    rise = all(first.high <= then.low and first[:3] != then[:3] for first, then in steps)
    return order if are_enough and rise and any(b.is_marked for b in bands.values()) else []


def _read_band(label: str, found: list[re.Match[str]], usual_unit: int) -> _Band | None:
    if not 1 <= len(found) <= 2:
        return None
    # In `1 to 3 years`, the last number's unit is the first one's too.
    units = ((one["unit"] or found[-1]["unit"] or "").lower() for one in found)
    numbers = [_amount(one) * _DAYS.get(u, usual_unit) for one, u in zip(found, units, strict=True)]
    if len(numbers) == 2:
        low, high = numbers
        # In `10-50k` the multiplier applies to both, but not in `500-1k`.
        if not found[0]["multiplier"] and low * _multiplier(found[1]) <= high:
            low *= _multiplier(found[1])
        return _Band(low, 0, high, True) if low <= high else None
    (number,), end = numbers, found[0].start()
    # `1000 <= amount` has its number first, which turns the sign round.
    turned = -1 if re.match(r"\s*[<>≤≥]=?\s*[^\s=]", label[found[0].end() :]) and not end else 1
    side = turned * (-1 if _BELOW.search(label) else 1 if _ABOVE.search(label) else 0)
    return _Band(number, side, number, bool(side or found[0]["unit"]))


def _amount(number: re.Match[str]) -> float:
    digits = re.sub("[.,]", "", number["digits"])
    return float(f"{number['sign'] or ''}{digits}.{number['decimals'] or 0}") * _multiplier(number)


def _multiplier(number: re.Match[str]) -> float:
    return _MULTIPLIERS[(number["multiplier"] or "").lower()]
