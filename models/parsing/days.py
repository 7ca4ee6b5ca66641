"""A date in a matrix: its days since 1970."""

import datetime
import math
from typing import Any

from riskplane.models.parsing.spelling import MISSING_QUANTITY

_EPOCH = datetime.date(1970, 1, 1)

REAL_DAYS = datetime.date(1800, 1, 1), datetime.date(2199, 12, 31)
"""A date outside them is a slip, or a system's way to say "none", such as 9999-12-31."""
DAY_ZEROS = datetime.date(1899, 12, 30), datetime.date(1899, 12, 31), datetime.date(1900, 1, 1)
"""What spreadsheets and databases make of an empty date."""
UNREAL_DAY = "it is a placeholder, or has the wrong year. If there is no date, leave it empty"


def day_number(day: datetime.date) -> float:
    return float((day - _EPOCH).days)


def date_of(number: float) -> datetime.date | None:
    """None if no calendar has it."""
    ordinal = _EPOCH.toordinal() + math.floor(number)
    in_range = 1 <= ordinal <= datetime.date.max.toordinal()
    return datetime.date.fromordinal(ordinal) if in_range else None


def read_day(value: Any, strict: bool = True) -> float:
    """Read only ISO 8601, since one applicant cannot show whether 03/04 is in March or in April."""
    if isinstance(value, str) and value.strip().lower() in MISSING_QUANTITY:
        return math.nan
    try:
        day = datetime.datetime.fromisoformat(value.strip()).date()
    except (AttributeError, ValueError):
        raise ValueError("a date is written as 2026-01-31") from None
    if strict and (day in DAY_ZEROS or not REAL_DAYS[0] <= day <= REAL_DAYS[1]):
        raise ValueError(UNREAL_DAY)
    return day_number(day)
