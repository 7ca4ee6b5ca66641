"""The grammar of a typed number: a sign, digits with their separators, and a unit."""

import re
from typing import Literal, NamedTuple

DecimalMark = Literal[".", ","]

_CURRENCY = (
    r"[A-Z]{0,3}[$£€¥￥₹₽₩₺₪₫₱₦₴฿₡₵₸]"
    r"|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|AUD|CAD|NZD|SGD|HKD|TWD|NTD|KRW|BRL|MXN|COP|CLP|ZAR|NGN|KES"
    r"|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|AED|SAR|IDR|MYR|PHP|THB|VND|DM|RM|Rs\.?|Rp\.?|kr\.?"
    r"|zł|Kč|元|円"
)
_CURRENCY_SIGNS = {"EUR": "€", "GBP": "£", "USD": "$", "US$": "$"}
# Any word after a space may be a unit. With no space only these are, or `070xx` would be 70.
_ATTACHED_UNIT = (
    rf"[%％‰]|{_CURRENCY}|(?i:years?|yrs?|months?|mths?|mos?|weeks?|days?)|岁|年|个月|天|万元?"
)
_NUMERAL = re.compile(
    rf"(?P<before>[-+(\s]*(?:(?P<currency>{_CURRENCY})[-+(\s]*)?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?)"
    rf"(?P<after>[-)]?(?:\s?(?P<attached>{_ATTACHED_UNIT})|\s(?P<word>[^\W\d]+(?:[./][^\W\d]*)*))?"
    r"(?:\s?[-)])?)"
)
# Typographic minus signs, apostrophes and spaces, and the full-width forms of East Asian keyboards.
TYPOGRAPHY = dict(
    zip("−–’\xa0\u202f\u2009０１２３４５６７８９．，－", "--'   0123456789.,-", strict=True)
)
_TO_ASCII = str.maketrans(TYPOGRAPHY)


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    western = rf"[1-9][0-9]{{0,2}}(?P<gap>[{thousands}' ])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*"
    indian = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if thousands == "," else ""
    return re.compile(rf"(?:[0-9]*|{western}{indian})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?")


_WELL_FORMED: dict[DecimalMark, re.Pattern[str]] = {
    ".": _digits_pattern(".", ","),
    ",": _digits_pattern(",", "."),
}


class Numeral(NamedTuple):
    negative: bool
    digits: str
    unit: str
    """A currency, `%`, a word in lower case and the singular, or nothing."""

    @property
    def marks(self) -> tuple[DecimalMark, ...]:
        """The decimal marks under which the digits are well formed."""
        return tuple(mark for mark, form in _WELL_FORMED.items() if form.fullmatch(self.digits))

    @property
    def ambiguous(self) -> bool:
        """Whether the value depends on the decimal mark, as in `1.234` and `1,234`."""
        return len(self.marks) == 2 and self.value(".") != self.value(",")

    def value(self, decimal: DecimalMark) -> float:
        size = float(re.sub(rf"[^-+0-9eE{decimal}]", "", self.digits).replace(",", "."))
        return -size if self.negative else size


def parse_numeral(text: str) -> Numeral | None:
    """Return the parts of `text`, or None if it is a number under neither decimal mark."""
    found = _NUMERAL.fullmatch(text.translate(_TO_ASCII).strip()) if len(text) < 400 else None
    if not found:
        return None
    signs = re.sub(r"[^-+()]", "", found["before"] + "0" + found["after"])
    suffix = found["attached"] or found["word"] or ""
    # Ledgers mark a balance's side with CR or DR, and which of them is negative varies.
    if signs not in ("", "+", "-", "()") or suffix.upper() in ("CR", "DR"):
        return None
    unit = " ".join(_unit_name(part) for part in (found["currency"], suffix) if part)
    numeral = Numeral(signs in ("-", "()"), found["digits"], unit)
    return numeral if numeral.marks else None


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def unit_spellings(unit: str) -> list[str]:
    """Return the usual ways to write a numeral's `unit`, with each before any that it contains."""
    spellings = []
    for part in unit.split():
        spellings += [code for code, sign in _CURRENCY_SIGNS.items() if sign == part]
        spellings += [f"{part}s", part] if part.isalpha() and not is_currency(part) else [part]
    return spellings


def _unit_name(unit: str) -> str:
    if is_currency(unit):
        return _CURRENCY_SIGNS.get(unit, unit.rstrip("."))
    return re.sub(r"(?<=..)s$", "", unit.casefold().replace("％", "%"))
