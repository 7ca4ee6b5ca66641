"""How a column was typed, and how a single number, category, flag or date is read."""

import datetime
import math
import re
import unicodedata
from collections.abc import Iterable
from operator import not_
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from riskplane.models.parsing.numerals import DecimalMark, Numeral, parse_numeral

# Both sets are in lower case. The first is what programs write for missing in any column.
MISSING = frozenset(
    {"", "?", ".", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "\\n"}
    | {"null", "(null)", "[null]", "<null>", "#null!"}
)
# The second could be a real category, and means missing only among numbers or dates.
MISSING_QUANTITY = MISSING | {
    *("none", "nil", "missing", "unknown", "blank", "(blank)", "not available", "not applicable"),
    *("n.a", "n/d", "n.d.", "k.a.", "#nv", "#n/d", "-nan", "-", "--", "---", "–", "—", "..", "..."),
}

_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:\.0+)?")
_PADDED_NUMBER = re.compile(r"(-?)0*([0-9]+?)(?:(\.[0-9]*[1-9])0*|\.0*)?")
_ACCENT_OR_INVISIBLE = re.compile("[\u0300-\u036f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
# Unicode does not decompose these letters into a plain one and an accent.
_PLAIN_SIGNS = str.maketrans("ıłøđ‐–—‘’“”", "ilod---''\"\"")
# A sign between digits, as in `1-2`, and a last one, as in the rating `A-`, carry meaning.
_PUNCTUATION = re.compile(r"(?<=\d)([-.,/:]\d)|(-$)|[-\s.,;:!?'\"_/()]")

LONGEST_VALUE = 1_000
"""The limit in bytes, since a value is kept in profiles, models, reasons and the log."""
_FLAGS = {
    **dict.fromkeys(
        ("1", "true", "t", "yes", "y", "ja", "oui", "si", "sí", "sim", "да", "是"), True
    ),
    **dict.fromkeys(
        ("0", "false", "f", "no", "n", "nein", "nee", "non", "não", "нет", "否"), False
    ),
}
_EPOCH = datetime.date(1970, 1, 1)
REAL_DAYS = datetime.date(1800, 1, 1), datetime.date(2199, 12, 31)
"""A date outside them is a slip, or a system's way to say "none", such as 9999-12-31."""
DAY_ZEROS = datetime.date(1899, 12, 30), datetime.date(1899, 12, 31), datetime.date(1900, 1, 1)
"""What spreadsheets and databases make of an empty date."""
UNREAL_DAY = "it is a placeholder, or has the wrong year. If there is no date, leave it empty"


class Spelling(BaseModel):
    """How a column's values were written. The default is plain numbers or words."""

    model_config = ConfigDict(frozen=True)

    decimal: DecimalMark = "."
    grouped: bool = False
    """Whether the other mark separated thousands."""
    unit: str = ""
    """The currency, `%` or word that came with the numbers. It never rescales them."""
    real_words: tuple[str, ...] = ()
    """Spellings of missing that are categories here, such as `na` among country codes."""
    fields: tuple["RecordField", ...] = Field((), exclude_if=not_)
    """In a table's column of lists, the fields of the records."""

    def read_number(self, text: str) -> float | None:
        """Read this column's spelling or a plain number. None is missing; ValueError is neither.

        `NaN` is refused. A file may use it for missing, but sent alone it is a failed calculation.
        """
        word = text.strip().lower()
        if word in MISSING_QUANTITY and not word.endswith("nan"):
            return None
        numeral = parse_numeral(text)
        if numeral is None:
            raise ValueError("it is not a number")
        value = numeral.value(self.mark_for(numeral))
        if not math.isfinite(value):
            raise ValueError("it is not a finite number")
        return value

    def mark_for(self, numeral: Numeral) -> DecimalMark:
        """Return the decimal mark for `numeral`. Raise ValueError if it does not fit the column."""
        if numeral.unit not in ("", self.unit):
            expected = f"is in '{self.unit}'" if self.unit else "has no unit"
            raise ValueError(f"it is in '{numeral.unit}' and the column {expected}")
        if numeral.ambiguous and not self.grouped:
            if "." in numeral.digits:
                return "."
            if self.decimal == ".":
                raise ValueError("its comma could mark decimals or thousands")
        if self.decimal in numeral.marks:
            return self.decimal
        if "." in numeral.marks and "," not in numeral.digits:
            return "."
        raise ValueError(f"the column's decimal mark is '{self.decimal}'")

    def read_category(self, text: str) -> str | None:
        """Return the category without its outer spaces, or None if it spells missing."""
        name = text.strip()
        word = name.lower()
        return None if word in MISSING and word not in self.real_words else name


class RecordField(BaseModel, frozen=True):
    name: str
    kind: Literal["number", "category", "date", "text"]
    spelling: Spelling


Spelling.model_rebuild()


def category_key(value: str | int | float | bool) -> str:
    """Return the key that spellings share: `A12` and ` a12`; 6, 6.0 and `6`, but not `06`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    key = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


def rough_key(key: str) -> str:
    """Return a `category_key` without accents, punctuation, or the zeros that pad a number."""
    plain = _ACCENT_OR_INVISIBLE.sub("", unicodedata.normalize("NFD", key)).translate(_PLAIN_SIGNS)
    bare = _PUNCTUATION.sub(r"\1\2", plain)
    number = _PADDED_NUMBER.fullmatch(plain) or _PADDED_NUMBER.fullmatch(bare)
    return "".join(number.groups("")) if number else bare


def read_flag(value: str | float) -> bool | None:
    """Return True for a yes, False for a no, and None for anything else."""
    return _FLAGS.get(category_key(value))


def is_flag(distinct: Iterable[str | float]) -> bool:
    """Say whether a column's distinct values are one yes and one no."""
    return [read_flag(value) for value in distinct] in ([True, False], [False, True])


def spellings_of(flag: str) -> list[str]:
    """Return the category key of every way to write this yes or no."""
    return [key for key, truth in _FLAGS.items() if truth is read_flag(flag)]


def day_number(day: datetime.date) -> float:
    return float((day - _EPOCH).days)


def date_of(number: float) -> datetime.date | None:
    """Return the date this many days after 1970 began, or None outside the years 1 to 9999."""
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
