"""How names and numbers are written in an expression, and the error that points at a place in one.

Nothing is guessed. A rate of 7.9% may be wanted as 7.9 or as 0.079, and 1,500 is one and a half in
much of the world, so the user is told the plain form and makes the choice.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

from riskplane.models.errors import InputError
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.nesting import list_around
from riskplane.models.parsing.numerals import parse_numeral
from riskplane.models.wording import listed, suggestion

KEYWORDS = {"and", "or", "not", "in", "between", "is", "null", "true", "false"}
KEYWORDS |= {"case", "when", "then", "else", "end"}

_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_WITH_UNIT = re.compile(r"[$£€¥₹] ?\d+([,.' ]\d+)*|(?<![\w.])\.?\d+([,. ]\d+)*( ?[%$£€¥₹]|[kK]\b)")
_SEPARATED = re.compile(r"(?<![\w.])(\d+(,\d+)+(\.\d+)?|\d{1,3}( \d{3})+)(?![\w.])")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{2})*(,\d{3})+(\.\d+)?")


class ExpressionError(InputError):
    def __init__(self, cause: str, position: int = 0) -> None:
        super().__init__(f"{cause} (at character {position + 1})")
        self.cause = cause
        self.position = position
        """The index in the expression's text, from 0."""


def meant_name(name: str, known: Collection[str], *, quoted: bool) -> str:
    """Resolve a name. Without quotes, it may differ in case from its only match."""
    alike = {other for other in known if other.casefold() == name.casefold()}
    return alike.pop() if name not in known and not quoted and len(alike) == 1 else name


def record_field(
    name: str, columns: Mapping[str, Field], *, quoted: bool
) -> tuple[str, Field] | None:
    """Resolve a name such as `trades.balance` to its list and field, or None if it has no list.

    Raise ValueError if the list's records have no such field.
    """
    lists = [column for column, field in columns.items() if field.kind == "list"]
    whole = {f"{one}.{inner}": one for one in lists for inner in columns[one].record_fields}
    name = meant_name(name, whole, quoted=quoted)
    if (around := whole.get(name) or list_around(name, lists)) is None:
        return None
    inner, known = name.removeprefix(f"{around}."), columns[around].record_fields
    if inner not in known:
        others = f" They have {listed(known)}" if known else f" Add {listed([name])} to the inputs"
        hint = suggestion(inner, known) or others
        raise ValueError(
            f"The records of {listed([around])} have no field {listed([inner])}.{hint}"
        )
    return around, known[inner]


def written_name(name: str, taken: Collection[str] = ()) -> str:
    """Quote a name if an expression needs that, as it does for a keyword or one in `taken`."""
    is_plain = name.isidentifier() and name.lower() not in {*KEYWORDS, *taken}
    return name if is_plain and name.isascii() else '"' + name.replace('"', '""') + '"'


def what_to_type(text: str) -> str:
    """Return a sentence, without its full stop, for text that is not a plain number."""
    if (numeral := parse_numeral(text)) is None:
        return f"{listed([text])} is not a number. Type digits and a point, as in 2500.5"
    value = Decimal(repr(numeral.value(numeral.marks[0]))).normalize()
    typed = listed([text.strip()])
    if numeral.unit == "%":
        return f"Type {typed} as {value / 100:f}, or as {value:f} for a field that is in percent"
    return f"Type {typed} as {value:f}"


def refuse_typed_numbers(expression: str) -> None:
    """Raise ExpressionError at a number with a unit or separators, in a new expression.

    Most would not parse anyway. But `least(income, 25,000)` would, as the least of three.
    """
    text = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), expression)
    if found := _WITH_UNIT.search(text):
        raise ExpressionError(what_to_type(found[0]), found.start())
    enclosing = _enclosing_brackets(text)
    for found in _SEPARATED.finditer(text):
        brackets = enclosing[found.start()]
        if brackets is None or " " in found[0]:
            raise ExpressionError(what_to_type(found[0]), found.start())
        # A call with just two arguments needs both, and a list after `in` may well be 100,200.
        has_spare_argument = brackets.commas > 1 and not brackets.follow_in
        if _THOUSANDS.fullmatch(found[0]) and (has_spare_argument or ",0" in found[0]):
            cause = f"{what_to_type(found[0])}. Between two numbers, put a space after the comma"
            raise ExpressionError(cause, found.start())


@dataclass
class _Brackets:
    follow_in: bool
    commas: int = 0


def _enclosing_brackets(text: str) -> list[_Brackets | None]:
    """Return the innermost brackets round each character."""
    after_in = {found.end() - 1 for found in re.finditer(r"\bin\s*\(", text, re.IGNORECASE)}
    opened: list[_Brackets] = []
    enclosing = []
    for at, character in enumerate(text):
        if character == "(":
            opened.append(_Brackets(at in after_in))
        elif opened and character == ")":
            opened.pop()
        elif opened and character == ",":
            opened[-1].commas += 1
        enclosing.append(opened[-1] if opened else None)
    return enclosing
