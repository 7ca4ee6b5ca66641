"""Formulas, and the reading of an applicant's cells, as sqlglot's expressions."""

from collections.abc import Iterable
from functools import reduce

from sqlglot import exp

from riskplane.models.exporting.dialects import Dialect
from riskplane.models.exporting.formulas import Call, Case, Formula, Variable
from riskplane.models.exporting.texts import category_spellings, missing_words, spellings
from riskplane.models.features.flags import spellings_of
from riskplane.models.features.schema import UNSEEN, Field
from riskplane.models.features.spelling import MISSING_QUANTITY

_ARITHMETIC = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}
_TESTS = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, "=": exp.EQ, "or": exp.Or}
_OF_ONE = {"abs": exp.Abs, "floor": exp.Floor, "ln": exp.Ln, "exp": exp.Exp}


class Syntax:
    def __init__(self, dialect: Dialect, prefix: str) -> None:
        self._dialect, self._prefix = dialect, prefix
        self._is_sqlite = dialect.sqlglot_name == "sqlite"
        self._double = exp.DataType.build(dialect.double, udt=True)

    def name(self, variable: Variable) -> str:
        return f"{self._prefix}{variable.number}"

    def formula(self, formula: Formula) -> exp.Expr:
        match formula:
            case None:
                return self._as_double(exp.Null())
            case Variable():
                return exp.Identifier(this=self.name(formula))
            case Call():
                return self._call(formula)
            case Case():
                branches = [(self._call(test), self.formula(x)) for test, x in formula.branches]
                return _case(branches, self.formula(formula.otherwise))
        return self._number(formula)

    def tidied(self, cell: exp.Expr) -> exp.Expr:
        """As text in lower case, with no outer spaces and single inner ones."""
        text: exp.Expr = exp.Cast(this=cell, to=exp.DataType.build(self._dialect.text))
        for spaces in ("\t", "\xa0", "    ", "  ", "  "):
            text = exp.Replace(
                this=text, expression=self._text(spaces), replacement=self._text(" ")
            )
        return exp.Lower(this=exp.Trim(this=text))

    def read(self, field: Field, cell: exp.Expr) -> exp.Expr:
        """Its value in the matrix. The cell of a category or a flag has been `tidied`."""
        if field.kind == "category":
            nulls = _is_null(cell), self._among(cell, missing_words(field))
            branches = [(test, self.formula(None)) for test in nulls]
            for code, texts in category_spellings(field).items():
                branches.append((self._among(cell, texts), self._number(code)))
            return _case(branches, self._number(UNSEEN))
        value = self._plain(field, cell)
        if self._is_sqlite:
            value = _case([(self._is_plain(field, cell), value)], exp.Null())
        if not field.flag:
            return value
        truths = [(self._among(cell, _flag_words(x)), self._number(x)) for x in (0.0, 1.0)]
        return _case([*truths, (self._among(cell, MISSING_QUANTITY), self.formula(None))], value)

    def zero_if_readable(self, cells: Iterable[tuple[Field, exp.Expr]]) -> exp.Expr:
        """Else null. Other databases refuse to cast a word, but SQLite makes it 0."""
        branches: list[tuple[exp.Expr, exp.Expr]] = []
        for field, cell in cells if self._is_sqlite else ():
            if field.kind != "category":
                flags = [*_flag_words(0.0), *_flag_words(1.0)] if field.flag else []
                known = self._among(self.tidied(cell), [*MISSING_QUANTITY, *flags])
                readable = exp.or_(self._is_plain(field, cell), known)
                branches.append((exp.not_(readable), exp.Null()))
        return _case(branches, self._number(0.0)) if branches else self._number(0.0)

    def _plain(self, field: Field, cell: exp.Expr) -> exp.Expr:
        if field.kind == "date":
            day, epoch = (exp.cast(one, "DATE") for one in (cell, exp.Literal.string("1970-01-01")))
            if self._dialect.sqlglot_name == "oracle":
                epoch = exp.DateStrToDate(this=exp.Literal.string("1970-01-01"))  # type: ignore[assignment]
                return self._as_double(exp.Floor(this=day - epoch))
            return self._as_double(exp.DateDiff(this=day, expression=epoch, unit=exp.var("DAY")))
        number = self._as_double(cell)
        if self._dialect.has_nan:  # which is how a data frame's nulls often arrive
            return exp.Nullif(this=number, expression=self._as_double(exp.Literal.string("NaN")))
        return number

    def _is_plain(self, field: Field, cell: exp.Expr) -> exp.Expr:
        """In SQLite, which compares a text with a number as a number if all of it is one."""
        if field.kind == "date":  # a bare number would be taken for a Julian day
            dashed = exp.Like(this=cell, expression=self._text("____-__-__%"))
            return exp.and_(dashed, exp.not_(_is_null(self._plain(field, cell))))
        return exp.EQ(this=cell, expression=self._as_double(cell))

    def _among(self, cell: exp.Expr, texts: Iterable[str]) -> exp.Expr:
        # The database lowers both sides itself, as each has its own idea of a capital letter.
        listed = [
            self._text(text.lower()) if text.isascii() else exp.Lower(this=self._text(text))
            for text in sorted(texts)
        ]
        return exp.In(this=cell, expressions=listed)

    def _text(self, text: str) -> exp.Expr:
        if self._dialect.sqlglot_name == "tsql" and not text.isascii():
            return exp.National(this=text)
        return exp.Literal.string(text)

    def _as_double(self, value: exp.Expr) -> exp.Expr:
        return exp.Cast(this=value, to=self._double)

    def _number(self, number: float) -> exp.Expr:
        text = repr(number)
        if self._dialect.casts_numbers:
            return self._as_double(exp.Literal(this=text, is_string=True))
        if self._is_sqlite and not (number * 16 % 1 == 0 and abs(number) < 1e12):
            text = f"{number:.17e}"  # from its shortest digits, SQLite can miss a double by a bit
        return exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)

    def _call(self, formula: Call) -> exp.Expr:
        function = formula.function
        first, *rest = parts = list(map(self.formula, formula.arguments))
        if function in _OF_ONE:
            return _OF_ONE[function](this=first)
        if function in _TESTS:
            return _TESTS[function](this=first, expression=rest[0])
        match function:
            case "is null" | "is not null":
                return _is_null(first) if function == "is null" else exp.Not(this=_is_null(first))
            case "in" | "not in":
                inside = exp.In(this=first, expressions=rest)
                return inside if function == "in" else exp.Not(this=inside)
            case "min":
                return exp.Least(this=first, expressions=rest, ignore_nulls=True)
            case "pow":
                return exp.Pow(this=first, expression=rest[0])
        first, *rest = [exp.Paren(this=x) if isinstance(x, exp.Binary) else x for x in parts]
        if function == "/":
            return exp.Div(this=first, expression=rest[0], typed=True)
        return reduce(lambda a, b: _ARITHMETIC[function](this=a, expression=b), rest, first)


def _case(branches: Iterable[tuple[exp.Expr, exp.Expr]], otherwise: exp.Expr) -> exp.Expr:
    return exp.Case(ifs=[exp.If(this=test, true=x) for test, x in branches], default=otherwise)


def _is_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=exp.Null())


def _flag_words(truth: float) -> list[str]:
    return [word for key in spellings_of(f"{truth:.0f}") for word in spellings(key)]
