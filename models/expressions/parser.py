"""From an expression's text to a tree of sqlglot's nodes."""

import re

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from riskplane.models.expressions.aggregates import REDUCTIONS
from riskplane.models.expressions.functions import FUNCTIONS
from riskplane.models.expressions.syntax import KEYWORDS, ExpressionError
from riskplane.models.wording import suggestion

LONGEST = 2_000
_DEEPEST_NESTING = 12

# This goes before a function's name, so that sqlglot gives it none of SQL's meanings.
_CALL_PREFIX = "riskplane."
_SIGNS = {"+", "-", "*", "/", "=", "<>", "!=", "<", "<=", ">", ">=", "(", ")", ",", "."}
_NUMERAL = re.compile(r"\d+\.?\d*([eE][+-]?\d+)?", re.ASCII)
_NEEDS_AN_OPERAND = _SIGNS - {")"} | KEYWORDS - {"null", "true", "false", "end"}
_CANNOT_BEGIN_AN_OPERAND = {",", ")", "*", "/", "=", "<>", "!=", "<", "<=", ">", ">="}
_CANNOT_BEGIN_AN_OPERAND |= {"and", "or", "is", "then", "else", "end"}


def parse(text: str) -> exp.Expr:
    """Parse a name as a `Column` and a call as an `Anonymous`, whatever SQL makes of the word."""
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


def function_name(call: exp.Anonymous) -> str:
    return call.name.removeprefix(_CALL_PREFIX).lower()


def position_of(node: exp.Expr) -> int:
    """Return the index of the node's first name or literal, or else of its parent's."""
    starts = [part.meta["start"] for part in node.walk() if "start" in part.meta]
    return min(starts) if starts else position_of(node.parent) if node.parent else 0


def _tokens(text: str) -> list[Token]:
    """Tokenize strictly, since sqlglot's parser forgives much, such as a comma with no item."""
    try:
        tokens = sqlglot.tokenize(text)
    except sqlglot.TokenError:
        opened = max(text.rfind("'"), text.rfind('"'), 0)
        raise ExpressionError("A quotation is not closed", opened) from None
    if not tokens:
        raise ExpressionError("It is empty")
    written = [text[token.start : token.end + 1].lower() for token in tokens]
    depth, of_filters = 0, _words_of_filters(tokens, written)
    for token, word, following in zip(tokens, written, [*written[1:], ""], strict=True):
        if token.comments:  # `income --rent` would silently lose its second half
            raise ExpressionError("`--` and `/*` would begin a comment", token.end + 1)
        depth += (word in ("(", "case")) - (word in (")", "end"))
        if depth > _DEEPEST_NESTING:
            cause = f"It is nested deeper than the limit of {_DEEPEST_NESTING}"
            raise ExpressionError(cause, token.start)
        if word in _NEEDS_AN_OPERAND and following in {"", *_CANNOT_BEGIN_AN_OPERAND}:
            hint = ". Equality is a single =" if word == following == "=" else ""
            raise ExpressionError(f"Something is missing after {word!r}{hint}", token.start)
        if word not in _SIGNS and word not in KEYWORDS and token.start not in of_filters:
            token.token_type = _type_of_operand(token, word, following)
            if token.token_type is TokenType.IDENTIFIER and word.isidentifier():
                token.text = _CALL_PREFIX * (following == "(") + text[token.start : token.end + 1]
    return tokens


def _words_of_filters(tokens: list[Token], written: list[str]) -> set[int]:
    """Return where `filter` and `where` are keywords. Anywhere else, either is a name."""
    starts = set()
    for at in range(1, len(tokens)):
        if written[at - 1 : at + 1] == [")", "filter"]:
            if written[at + 1 : at + 3] != ["(", "where"] or written[at + 3 : at + 4] == [")"]:
                cause = "A filter is written as: filter (where trades.balance > 0)"
                raise ExpressionError(cause, tokens[at].start)
            starts |= {tokens[at].start, tokens[at + 2].start}
    return starts


def _type_of_operand(token: Token, word: str, following: str) -> TokenType:
    if word.startswith(("'", '"')) or _NUMERAL.fullmatch(word):
        return token.token_type
    if not word.isidentifier():
        hint = ". Equality is a single =" if word == "==" else ""
        raise ExpressionError(f"{word[:40]!r} is not part of the language{hint}", token.start)
    if word == "date" and following.startswith("'"):
        return TokenType.DATE
    if following == "(" and word not in (known := [*FUNCTIONS, *REDUCTIONS]):
        cause = f"There is no function {word[:40]!r}.{suggestion(word, known)}"
        raise ExpressionError(cause.rstrip("."), token.start)
    return TokenType.IDENTIFIER  # so that a field may be called `limit` or `date`
