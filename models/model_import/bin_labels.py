"""The ways in which a points table writes a range of numbers or a group of categories."""

import ast
import math
import re
from collections.abc import Collection
from typing import NamedTuple

from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import category_key
from riskplane.models.wording import listed

_NUMBER = r"[-+]?(?:inf(?:inity)?|(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)"
_LOW, _HIGH = f"(?P<low>{_NUMBER})", f"(?P<high>{_NUMBER})"
_NAME = r"(?:(?!not?\b)[^\W\d][\w.]*|\.\.\.)"
_UNDER, _OVER = "under|below|less than|fewer than", "over|above|more than|greater than"
# `open` marks a low end that is left out, and `closed` a high end that is included.
_RANGES = [
    re.compile(pattern)
    for pattern in (
        rf"(?:\[|(?P<open>[(\]])) ?{_LOW} ?(?:[,;~:-]|to) ?{_HIGH} ?(?:[)\[]|(?P<closed>\]))",
        rf"{_LOW} ?(?:<=|(?P<open><)) ?{_NAME}(?: ?(?:(?P<closed><=)|<) ?{_HIGH})?",
        rf"{_HIGH} ?(?:>|(?P<closed>>=)) ?{_NAME}",
        rf"{_NAME}? ?(?:<|{_UNDER}|(?P<closed><=|up to|at most)) ?{_HIGH}",
        rf"{_NAME}? ?(?:>=|at least|(?P<open>>|{_OVER})) ?{_LOW}",
        rf"{_LOW} ?(?:\+|(?:and|or|&) (?:over|above|more|up|higher|greater|older))",
        rf"{_HIGH} (?P<closed>and|or|&) (?:under|below|less|fewer|lower|younger)",
        rf"{_LOW} ?(?P<open><)?(?:to|-) ?(?:{_UNDER}|<) ?{_HIGH}",
        rf"{_LOW} ?(?P<open><)(?P<closed>-) ?{_HIGH}",
        rf"{_LOW} ?(?P<dash>to|-|~) ?{_HIGH}",
        "any value",
    )
]
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "–": "-", "∞": "inf"})
_PRINTOUT = re.compile(
    r"(?:<\w+>\s*)?\[(?P<items>.*?)\]\s*(?:Length: (?P<length>\d+)|Categories \()", re.DOTALL
)
_LITERAL = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,]+""")


class Range(NamedTuple):
    """low <= x < high. An end of the other kind is moved up to the next float."""

    low: float
    high: float

    @property
    def closed(self) -> tuple[float, float]:
        """The least and the greatest float that it holds."""
        return self.low, -after(-self.high)


def read_range(label: str, dash: str = "[]") -> Range | None:
    """Parse a range. `dash` says which ends one like `20-30` includes: `[]`, `[)` or `(]`."""
    text = " ".join(label[:200].lower().translate(_SIGNS).split())
    if ";" in text:  # as in [0,5; 1,5)
        text = text.replace(",", ".")
    text = re.sub(r"(?<=[-< ])high$", "inf", re.sub(r"^low(?= ?[-<])", "-inf", text))  # SAS's ends
    if span := _one_range(text, dash):
        return span
    # As in `x >= 20 and x < 30`.
    match [_one_range(half, dash) for half in re.split(r" ?(?:\band\b|&&?) ?", text)]:
        case [Range() as first, Range() as second]:
            return Range(max(first.low, second.low), min(first.high, second.high))
    return None


def _one_range(text: str, dash: str) -> Range | None:
    for pattern in _RANGES:
        if found := pattern.fullmatch(text):
            ends = found.groupdict()
            low, high = float(ends.get("low") or "-inf"), float(ends.get("high") or "inf")
            is_open = ends.get("open") or (ends.get("dash") and dash[0] == "(")
            is_closed = ends.get("closed") or (ends.get("dash") and dash[1] == "]")
            return Range(after(low) if is_open else low, after(high) if is_closed else high)
    return None


def after(number: float) -> float:
    """Return the float for which x > number exactly when x >= after(number)."""
    return math.nextafter(number, math.inf) if math.isfinite(number) else number


def printed_array(label: str) -> list[str] | None:
    """Return the items of an array as NumPy or pandas prints it, which optbinning saves."""
    if found := _PRINTOUT.match(label):
        # pandas escapes no quote, so only the gaps between its items can be relied on.
        items = found["items"].strip()
        if items.startswith("'"):
            values = re.split(r"',\s+'", items[1:-1])
        else:
            values = [value.strip() for value in items.split(",")]
        is_whole = found["length"] in (None, str(len(values))) and ", ..., " not in items
    elif label.startswith("[") and label.endswith("]"):
        literals = _LITERAL.findall(label[1:-1])
        values, is_whole = list(map(_text_of, literals)), "..." not in literals
    else:
        return None
    if not is_whole:
        raise InputError(
            f"The printout {listed([label])} does not show all of its categories. "
            "Write that bin as a whole list, such as ['a', 'b']."
        )
    return values


def _text_of(literal: str) -> str:
    if literal[0] not in "'\"":
        return literal.removesuffix(".")
    try:
        return str(ast.literal_eval(literal))
    except (SyntaxError, ValueError):
        raise InputError(f"The category {listed([literal])} cannot be read.") from None


def split_at_commas(label: str, known: Collection[str]) -> list[str]:
    """Split categories that were joined by commas, and may hold commas themselves.

    Choose the split that leaves the fewest pieces outside the `known` category keys. Refuse a tie.
    """
    pieces = label.split(",")
    longest = 1 + max((key.count(",") for key in known), default=0)
    # By the number of pieces used: the unknown ones, how many cuts have so few, and the last start.
    best = [(0, 1, 0)]
    for end in range(1, len(pieces) + 1):
        tried = []
        for start in range(max(end - longest, 0), end):
            is_known = category_key(",".join(pieces[start:end])) in known
            if is_known or start == end - 1:
                tried.append((best[start][0] + (not is_known), best[start][1], start))
        fewest, _, start = min(tried)
        best.append((fewest, min(sum(one[1] for one in tried if one[0] == fewest), 2), start))
    if best[-1][1] > 1:
        raise InputError(
            f"The commas in the bin {listed([label])} are ambiguous, since the data set has "
            "categories that hold commas. Join that bin's categories with %,% instead."
        )
    categories, end = [], len(pieces)
    while end:
        categories.append(",".join(pieces[best[end][2] : end]).strip())
        end = best[end][2]
    return categories[::-1]
