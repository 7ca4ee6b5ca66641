"""From an expression's text to a tree of sqlglot's nodes.

Nothing is guessed. A rate of 7.9% may be wanted as 7.9 or as 0.079, and 1,500 is one and a half in
much of the world, so the user is told the plain form and makes the choice.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from riskplane.models.errors import InputError
from riskplane.models.parsing.numerals import parse_numeral
from riskplane.models.wording import listed, suggestion


class ExpressionError(InputError):
    def __init__(self, cause: str, position: int = 0) -> None:
        super().__init__(f"{cause} (at character {position + 1})")
        self.cause = cause
        self.position = position
        """In the text, from 0."""


def meant_name(name: str, known: Collection[str], *, quoted: bool) -> str:
    """Without quotes, a name may differ in case from the only one that is like it."""
    alike = {other for other in known if other.casefold() == name.casefold()}
    return alike.pop() if name not in known and not quoted and len(alike) == 1 else name


_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_DRESSED = re.compile(r"[$£€¥₹] ?\d+([,.' ]\d+)*|(?<![\w.])\.?\d+([,. ]\d+)*( ?[%$£€¥₹]|[kK]\b)")
_SEPARATED = re.compile(r"(?<![\w.])(\d+(,\d+)+(\.\d+)?|\d{1,3}( \d{3})+)(?![\w.])")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{2})*(,\d{3})+(\.\d+)?")


def what_to_type(text: str) -> str:
    """Return a sentence, without its full stop, for text that is not a plain number."""
    if (numeral := parse_numeral(text)) is None:
        return f"{listed([text])} is not a number. Type digits and a point, as in 2500.5"
    value, typed = (
        Decimal(repr(numeral.value(numeral.marks[0]))).normalize(),
        listed([text.strip()]),
    )
    if numeral.unit == "%":
        return f"Type {typed} as {value / 100:f}, or as {value:f} for a field that is in percent"
    return f"Type {typed} as {value:f}"


def refuse_typed_numbers(expression: str) -> None:
    """Raise ExpressionError at a number with a unit or separators, in a new expression.

    Most would not parse anyway. But `least(income, 25,000)` would, as the least of three.
    """
    text = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), expression)
    if found := _DRESSED.search(text):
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


LONGEST = 2_000
DEEPEST = 12
"""Of brackets and cases."""
FUNCTIONS = (
    *("coalesce", "least", "greatest", "abs", "round", "floor", "ceil", "ln"),
    *("days_between", "months_between", "years_between"),
)

_OURS = "riskplane."  # before a function's name, so that sqlglot gives it none of SQL's meanings
_KEYWORDS = {"and", "or", "not", "in", "between", "is", "null", "true", "false"}
_KEYWORDS |= {"case", "when", "then", "else", "end"}
_SIGNS = {"+", "-", "*", "/", "=", "<>", "!=", "<", "<=", ">", ">=", "(", ")", ",", "."}
_NUMERAL = re.compile(r"\d+\.?\d*([eE][+-]?\d+)?", re.ASCII)
_NEEDS_AN_OPERAND = _SIGNS - {")"} | _KEYWORDS - {"null", "true", "false", "end"}
_CANNOT_BEGIN_ONE = {",", ")", "*", "/", "=", "<>", "!=", "<", "<=", ">", ">="}
_CANNOT_BEGIN_ONE |= {"and", "or", "is", "then", "else", "end"}


def parse(text: str) -> exp.Expr:
    """A name becomes a `Column` and a call an `Anonymous`, whatever SQL would make of the word."""
    if len(text) > LONGEST:
        raise ExpressionError(f"It is longer than the limit of {LONGEST:,} characters", LONGEST)
    tokens = _tokens(text)
    try:
        trees = sqlglot.Parser().parse(tokens, text)
    except RecursionError:
        raise ExpressionError("It has too many signs or `not`s in a row") from None
    except sqlglot.ParseError as error:
        where = next(iter(error.errors), {})
        at = (where.get("line"), where.get("col"))
        token = next((token for token in tokens if (token.line, token.col) == at), tokens[-1])
        word = text[token.start : token.end + 1]
        raise ExpressionError(f"It cannot be read at {word!r}", token.start) from None
    if len(trees) != 1 or trees[0] is None:
        raise ExpressionError(f"It cannot be read at {tokens[0].text!r}", tokens[0].start)
    return trees[0]


def written_name(name: str, taken: Collection[str] = ()) -> str:
    """As an expression must write it. Without quotes, a word in `taken` means something else."""
    is_plain = name.isidentifier() and name.lower() not in {*_KEYWORDS, *taken}
    return name if is_plain and name.isascii() else '"' + name.replace('"', '""') + '"'


def function_name(call: exp.Anonymous) -> str:
    return call.name.removeprefix(_OURS).lower()


def position_of(node: exp.Expr) -> int:
    """Where the node's first name or literal stands, or else its parent's."""
    starts = [part.meta["start"] for part in node.walk() if "start" in part.meta]
    return min(starts) if starts else position_of(node.parent) if node.parent else 0


def _tokens(text: str) -> list[Token]:
    """Only the language's own. sqlglot's parser forgives much, such as a comma with no item."""
    try:
        tokens = sqlglot.tokenize(text)
    except sqlglot.TokenError:
        opened = max(text.rfind("'"), text.rfind('"'), 0)
        raise ExpressionError("A quotation is not closed", opened) from None
    if not tokens:
        raise ExpressionError("It is empty")
    written = [text[token.start : token.end + 1].lower() for token in tokens]
    depth = 0
    for token, word, following in zip(tokens, written, [*written[1:], ""], strict=True):
        if token.comments:  # `income --rent` would silently lose its second half
            raise ExpressionError("`--` and `/*` would begin a comment", token.end + 1)
        depth += (word in ("(", "case")) - (word in (")", "end"))
        if depth > DEEPEST:
            raise ExpressionError(f"It is nested deeper than the limit of {DEEPEST}", token.start)
        if word in _NEEDS_AN_OPERAND and following in {"", *_CANNOT_BEGIN_ONE}:
            hint = ". Equality is a single =" if word == following == "=" else ""
            raise ExpressionError(f"Something is missing after {word!r}{hint}", token.start)
        if word not in _SIGNS and word not in _KEYWORDS:
            token.token_type = _type_of_operand(token, word, following)
            if token.token_type is TokenType.IDENTIFIER and word.isidentifier():
                token.text = _OURS * (following == "(") + text[token.start : token.end + 1]
    return tokens


def _type_of_operand(token: Token, word: str, following: str) -> TokenType:
    if word.startswith(("'", '"')) or _NUMERAL.fullmatch(word):
        return token.token_type
    if not word.isidentifier():
        hint = ". Equality is a single =" if word == "==" else ""
        raise ExpressionError(f"{word[:40]!r} is not part of the language{hint}", token.start)
    if word == "date" and following.startswith("'"):
        return TokenType.DATE
    if following == "(" and word not in FUNCTIONS:
        cause = f"There is no function {word[:40]!r}.{suggestion(word, FUNCTIONS)}"
        raise ExpressionError(cause.rstrip("."), token.start)
    return TokenType.IDENTIFIER  # so that a field may be called `limit` or `date`
