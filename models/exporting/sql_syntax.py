"""Formulas as sqlglot's expressions."""

from collections.abc import Iterable, Sequence
from functools import reduce

from sqlglot import exp

from riskplane.models.exporting.dialects import Dialect
from riskplane.models.exporting.formulas import Call, Case, Formula, Variable

_ARITHMETIC = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}
_OF_TWO = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, "=": exp.EQ, "or": exp.Or, "pow": exp.Pow}
_OF_ONE = {"abs": exp.Abs, "floor": exp.Floor, "ln": exp.Ln, "exp": exp.Exp}
_LONGEST_LIST = 1_000  # Oracle refuses a longer IN.
_LARGEST_DECIMAL = 1e125  # Oracle's NUMBER ends here. Only a split that parts off nulls is larger.


class Syntax:
    def __init__(self, dialect: Dialect, prefix: str) -> None:
        self.dialect, self._prefix = dialect, prefix
        self._is_sqlite = dialect.sqlglot_name == "sqlite"
        self._double = exp.DataType.build(dialect.double, udt=True)
        own_text = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=dialect.text)
        self._text = own_text if dialect.text else exp.DataType.build("TEXT")

    def name(self, variable: Variable) -> str:
        return f"{self._prefix}{variable.number}"

    def formula(self, formula: Formula) -> exp.Expr:
        match formula:
            case None:
                return self.as_double(exp.Null())
            case Variable():
                return exp.Identifier(this=self.name(formula))
            case Call():
                return self._call(formula)
            case Case():
                branches = [(self._call(test), self.formula(x)) for test, x in formula.branches]
                return case(branches, self.formula(formula.otherwise))
        return self.number(formula)

    def text(self, text: str) -> exp.Expr:
        if self.dialect.sqlglot_name == "tsql" and not text.isascii():
            return exp.National(this=text)
        return exp.Literal.string(text)

    def number(self, number: float) -> exp.Expr:
        text = repr(number)
        if self.dialect.double_literal == "cast text":
            return self.as_double(exp.Literal(this=text, is_string=True))
        if self.dialect.double_literal == "cast decimal":
            text = repr(min(max(number, -_LARGEST_DECIMAL), _LARGEST_DECIMAL))
            return self.as_double(exp.Literal(this=text, is_string=False))
        if self._is_sqlite and not (number * 16 % 1 == 0 and abs(number) < 1e12):
            text = f"{number:.17e}"  # From its shortest digits, SQLite can miss a double by a bit.
        return exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)

    def as_double(self, value: exp.Expr) -> exp.Expr:
        return exp.Cast(this=value, to=self._double)

    def as_text(self, value: exp.Expr) -> exp.Expr:
        text = exp.Cast(this=value, to=self._text)
        collation = self.dialect.collation
        return exp.Collate(this=text, expression=exp.var(collation)) if collation else text

    def _call(self, formula: Call) -> exp.Expr:
        function = formula.function
        first, *rest = parts = list(map(self.formula, formula.arguments))
        if function in _OF_ONE:
            return _OF_ONE[function](this=first)
        if function in _OF_TWO:
            return _OF_TWO[function](this=first, expression=rest[0])
        match function:
            case "is null" | "is not null":
                return is_null(first) if function == "is null" else exp.Not(this=is_null(first))
            case "in" | "not in":
                inside = among(first, rest)
                return inside if function == "in" else exp.Not(this=inside)
            case "min":
                return exp.Least(this=first, expressions=rest, ignore_nulls=True)
        first, *rest = [exp.Paren(this=x) if isinstance(x, exp.Binary) else x for x in parts]
        if function == "/":
            return exp.Div(this=first, expression=rest[0], typed=True)
        return reduce(lambda a, b: _ARITHMETIC[function](this=a, expression=b), rest, first)


def case(branches: Iterable[tuple[exp.Expr, exp.Expr]], otherwise: exp.Expr) -> exp.Expr:
    tests = [exp.If(this=test, true=value) for test, value in branches]
    return exp.Case(ifs=tests, default=otherwise) if tests else otherwise


def is_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=exp.Null())


def among(value: exp.Expr, listed: Sequence[exp.Expr]) -> exp.Expr:
    first, *rest = (
        exp.In(this=value, expressions=listed[start : start + _LONGEST_LIST])
        for start in range(0, len(listed), _LONGEST_LIST)
    )
    return exp.Paren(this=exp.or_(first, *rest)) if rest else first
