"""Phrases that error messages and notices share."""

import difflib
from collections.abc import Iterable

_MOST_NAMES = 25
_LONGEST_NAME = 60


def listed(names: Iterable[object], most: int = _MOST_NAMES) -> str:
    """Quote and join names, cut short so that a wide table does not flood a message."""
    quoted = [f"'{str(name)[:_LONGEST_NAME]}'" for name in names]
    more = len(quoted) - most
    return ", ".join(quoted[:most]) + (f" and {more:,} more" if more > 0 else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or "" if none is near."""
    by_lower_case = {other.casefold(): other for other in known}
    nearest = difflib.get_close_matches(name[:200].casefold(), by_lower_case, n=1, cutoff=0.7)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def number_text(value: float) -> str:
    return f"{value:.10g}"
