"""How figures are written. Each is a template filter, and writes None as a dash."""

import json
import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from typing import Any

from riskplane.models.catalog import CATALOG
from riskplane.models.parsing.table import as_written

_ABSENT = "–"
_AS_A_CALCULATOR = Context(prec=MAX_PREC, rounding=ROUND_HALF_UP)
# Quoted text is the user's. After an article, "scorecard" and "blend" are plain words.
_QUOTED_OR_ALGORITHM = re.compile(
    rf"(?<!\w)'[^']*'|\b(?:[Tt]he|[Aa]|simpler) (?:scorecard|blend)|\b(?:{'|'.join(CATALOG)})\b"
)


def number(value: float | None, decimals: int = 0) -> str:
    """Round the number as it is written, with a half away from zero, as `round` in a rule does."""
    if value is None or not math.isfinite(value):
        return _written(value, "f")
    last_place = Decimal(1).scaleb(-decimals)
    return _written(_AS_A_CALCULATOR.quantize(Decimal(repr(float(value))), last_place), "z,f")


def signed(value: float | None, decimals: int = 1) -> str:
    written = number(value, decimals)
    is_gain = value is not None and value > 0 and written != number(0, decimals)
    return "+" * is_gain + written


def percent(share: float | None, decimals: int = 1) -> str:
    return _written(share, f"z.{decimals}%")


def distinct_percents(shares: Sequence[float]) -> list[str]:
    """Write two to six decimals: enough to tell the shares apart, and all of any that end there."""
    ending = [share for share in shares if round(share, 8) == share]
    for decimals in range(2, 7):
        written = [percent(share, decimals) for share in shares]
        are_exact = all(round(share, decimals + 2) == share for share in ending)
        if are_exact and len(set(written)) == len(set(shares)):
            break
    return written


def p_value(chance: float | None) -> str:
    return "< 0.001" if chance is not None and chance < 0.001 else number(chance, 3)


def counted(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def cell(value: Any) -> str:
    """Write a value from a user's table, or a parameter."""
    if isinstance(value, float):
        return f"{as_written(value):.15g}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value)) or "none"
    if isinstance(value, dict):
        return "; ".join(f"{key}: {cell(inner)}" for key, inner in value.items()) or "none"
    return _ABSENT if value is None else str(value)


def figure(value: Any) -> str:
    """Write a strategy's result with all its digits, as 6,800, 394.10 or 0.1194."""
    written = cell(value)
    if isinstance(value, str) or not re.fullmatch(r"-?\d+(\.\d+)?", written):
        return written
    decimals = len(written.partition(".")[2])
    return number(float(written), decimals and max(decimals, 2))


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) for one in value)


def typed_records(value: list[Any] | str | None) -> str:
    """Write a list for a form's control, with a record on each line."""
    if not isinstance(value, list):
        return value or ""
    return "[" + ",\n ".join(json.dumps(record, ensure_ascii=False) for record in value) + "]"


def brief(value: float) -> str:
    """Write six significant digits, or the whole number if that has more."""
    return _written(value, "z,.0f" if 1e6 <= abs(value) < 1e15 else "z,.6g")


def typed(value: float | str | None, times: int = 1) -> str:
    """Write every digit for a form's control, so that sending it back changes nothing."""
    # The log holds infinity as a text.
    return "" if value is None else f"{(Decimal(str(value)) * times).normalize():f}"


def day(when: date | str) -> str:
    when = date.fromisoformat(when) if isinstance(when, str) else when
    return f"{when.day} {when:%b %Y}"


def moment(when: datetime | str) -> str:
    when = (datetime.fromisoformat(when) if isinstance(when, str) else when).astimezone(UTC)
    return f"{day(when)}, {when:%H:%M} UTC"


def made(source: str) -> str:
    """Say how a data set came to be, in words that "by" can follow."""
    words = {
        "log": "made of the log",
        "sample": "labelled from a loan history",
        "join": "joined",
        "query": "queried",
    }
    return words.get(source, "uploaded")


def algorithm(key: str) -> str:
    return CATALOG[key].title if key in CATALOG else key


def titled(sentences: str) -> str:
    """Call each algorithm in a leaderboard's sentences by its title, as the table does."""
    return _QUOTED_OR_ALGORITHM.sub(lambda found: algorithm(found[0]), sentences)


def _written(value: float | Decimal | None, pattern: str) -> str:
    return _ABSENT if value is None else format(value, pattern).replace("-", "−")


_WRITERS = (
    *(number, signed, percent, distinct_percents, p_value, counted, cell, figure, brief, typed),
    *(day, moment, made, algorithm, titled, typed_records),
)
FILTERS = {write.__name__: write for write in _WRITERS}
