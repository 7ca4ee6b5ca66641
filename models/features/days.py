"""A date in a matrix: its days since 1970."""

import datetime
import math
from typing import Any

from riskplane.models.features.spelling import MISSING_QUANTITY

_EPOCH = datetime.date(1970, 1, 1)


def day_number(day: datetime.date) -> float:
    return float((day - _EPOCH).days)


def date_of(number: float) -> datetime.date | None:
    """None if no calendar has it."""
    ordinal = _EPOCH.toordinal() + math.floor(number)
    in_range = 1 <= ordinal <= datetime.date.max.toordinal()
    return datetime.date.fromordinal(ordinal) if in_range else None


def read_day(value: Any) -> float:
    """Only ISO 8601, since one applicant cannot show whether 03/04 is in March or in April."""
    if isinstance(value, str) and value.strip().lower() in MISSING_QUANTITY:
        return math.nan
    try:
        return day_number(datetime.datetime.fromisoformat(value.strip()).date())
    except (AttributeError, ValueError):
        raise ValueError("a date is written as 2026-01-31") from None
