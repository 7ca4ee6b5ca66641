"""SQL that reads an applicant's cells as the service reads them.

A cell is first cleaned into plain text, and then parsed. An unreadable cell leaves its row no PD.
"""

from collections.abc import Iterable

import sqlglot
from sqlglot import exp

from riskplane.models.exporting.sql_syntax import Syntax, among, case, is_null
from riskplane.models.exporting.texts import category_spellings, missing_words, spellings
from riskplane.models.fields.schema import UNSEEN, Field
from riskplane.models.parsing.numerals import unit_spellings
from riskplane.models.parsing.spelling import MISSING_QUANTITY, Spelling, spellings_of
from riskplane.models.parsing.table import INFINITIES, INFINITY_SPELLINGS

_PLAIN_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$"
_GROUPED_NUMBER = "^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+([.][0-9]*)?$"


class CellReader:
    def __init__(self, syntax: Syntax) -> None:
        self._dialect, self._syntax = syntax.dialect, syntax
        self._is_sqlite = syntax.dialect.sqlglot_name == "sqlite"

    def plain(self, field: Field, cell: exp.Expr) -> exp.Expr:
        """Return the cell as tidy text, with no unit or thousands mark in a number.

        Through its text, a 4-byte 0.35 becomes the double 0.35 and stays on its side of an edge.
        """
        text = self._tidied(cell)
        if field.kind == "category" or field.flag:
            return text
        if self._dialect.is_text is None:
            return cell
        if field.kind == "date":
            return text
        template = sqlglot.parse_one(self._dialect.is_text, self._dialect.sqlglot_name)
        is_text = exp.replace_placeholders(template, cell=cell)
        # SQLite prints only 15 digits, but lets one column hold both numbers and texts.
        # Infinity goes through its text, so that only a field which knows it can read it.
        is_finite = cell.between(self._syntax.number(-1e308), self._syntax.number(1e308))
        as_text = exp.or_(is_text, exp.not_(is_finite))
        otherwise = case([(as_text, text)], cell) if self._is_sqlite else text
        formats = [
            (exp.and_(is_text, test), x) for test, x in self._number_formats(text, field.spelling)
        ]
        return case(formats, otherwise)

    def value(self, field: Field, plain: exp.Expr) -> exp.Expr:
        """Return the cell's value in the matrix, which is null if it is missing or unreadable."""
        number, null = self._syntax.number, self._syntax.formula(None)
        if field.kind == "category":
            branches = [(is_null(plain), null), (self._among(plain, missing_words(field)), null)]
            for code, texts in category_spellings(field).items():
                branches.append((self._among(plain, texts), number(code)))
            return case(branches, number(UNSEEN))
        truths = (0.0, 1.0) if field.flag else ()
        words = [(self._among(plain, _flag_words(truth)), number(truth)) for truth in truths]
        if self._dialect.is_text is None:
            value = self._days(plain) if field.kind == "date" else self._syntax.as_double(plain)
            return case([*words, (self._is_missing(plain), null)], value)
        if field.kind == "date":
            is_date = exp.Like(this=plain, expression=self._syntax.text("____-__-__%"))
            day = exp.Substring(this=plain, start=exp.convert(1), length=exp.convert(10))
            return case([(is_date, self._days(day))], null)
        for code in INFINITIES:
            if code in field.special_codes:
                texts = [text for text, x in INFINITY_SPELLINGS.items() if x == code]
                words.append((self._among(plain, texts), number(code)))
        return case([*words, (self._is_number(plain), self._syntax.as_double(plain))], null)

    def zero_if_readable(self, cells: Iterable[tuple[Field, exp.Expr]]) -> exp.Expr:
        """Return 0, or null if any plain cell is neither a value nor a spelling of missing."""
        unreadable = [
            exp.and_(is_null(self.value(field, plain)), exp.not_(self._is_missing(plain)))
            for field, plain in cells
            if field.kind != "category" and self._dialect.is_text  # Elsewhere the cast fails.
        ]
        return case([(test, exp.Null()) for test in unreadable], self._syntax.number(0.0))

    def _tidied(self, cell: exp.Expr) -> exp.Expr:
        """Return it as text in lower case, with no outer spaces and single inner ones."""
        text = self._syntax.as_text(cell)
        for spaces in ("\t", "\xa0", "    ", "  ", "  "):
            text = self._replaced(text, spaces, " ")
        return exp.Lower(this=exp.Trim(this=text))

    def _number_formats(
        self, text: exp.Expr, spelling: Spelling
    ) -> list[tuple[exp.Expr, exp.Expr]]:
        """Return a test and a plain number for each way in which the training file wrote one."""
        if spelling == Spelling():
            return []
        for unit in unit_spellings(spelling.unit):
            text = self._replaced(text, unit.lower(), "")
        text = exp.Trim(this=text)
        pointed: exp.Expr = text
        if spelling.decimal == ",":  # The two marks change places, by way of a tab.
            for old, new in ((".", "\t"), (",", "."), ("\t", ",")):
                pointed = self._replaced(pointed, old, new)
        found = [(self._is_number(one), one) for one in dict.fromkeys((pointed, text))]
        # A comma separates thousands only if it did in the training file. These marks always do.
        grouped = pointed if spelling.grouped else self._replaced(pointed, ",", "?")
        for separator in " \u202f'’":
            grouped = self._replaced(grouped, separator, ",")
        return [(self._is_grouped(grouped), self._replaced(grouped, ",", "")), *found]

    def _is_number(self, plain: exp.Expr) -> exp.Expr:
        if self._is_sqlite:  # It compares a text with a number as a number if all of it is one.
            return exp.EQ(this=plain, expression=self._syntax.as_double(plain))
        return self._matches(plain, _PLAIN_NUMBER)

    def _is_grouped(self, text: exp.Expr) -> exp.Expr:
        if not self._is_sqlite:
            return self._matches(text, _GROUPED_NUMBER)
        # SQLite has no regular expressions, but it can put the commas back.
        bare = self._replaced(text, ",", "")
        again = exp.Anonymous(this="printf", expressions=[self._syntax.text("%,d%%"), bare])
        return exp.and_(self._is_number(bare), exp.Like(this=text, expression=again))

    def _matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        if self._dialect.sqlglot_name == "mysql":  # MariaDB lacks MySQL's REGEXP_LIKE.
            return exp.RegexpInstr(this=text, expression=self._syntax.text(pattern)) > 0
        return exp.RegexpLike(this=text, expression=self._syntax.text(pattern))

    def _is_missing(self, plain: exp.Expr) -> exp.Expr:
        text = plain if self._dialect.is_text else self._tidied(plain)
        return exp.or_(is_null(plain), self._among(text, MISSING_QUANTITY))

    def _days(self, date: exp.Expr) -> exp.Expr:
        """Return the days since 1970."""
        day, epoch = exp.cast(date, "DATE"), exp.Literal.string("1970-01-01")
        if self._dialect.sqlglot_name == "oracle":
            return self._syntax.as_double(exp.Floor(this=day - exp.DateStrToDate(this=epoch)))
        days = exp.DateDiff(this=day, expression=exp.cast(epoch, "DATE"), unit=exp.var("DAY"))
        return self._syntax.as_double(days)

    def _among(self, plain: exp.Expr, texts: Iterable[str]) -> exp.Expr:
        # The database lowers both sides itself, as each has its own idea of a capital letter.
        literal = self._syntax.text
        listed = [
            literal(text.lower()) if text.isascii() else exp.Lower(this=literal(text))
            for text in sorted(texts)
        ]
        return among(plain, listed)

    def _replaced(self, text: exp.Expr, old: str, new: str) -> exp.Expr:
        literal = self._syntax.text
        return exp.Replace(this=text, expression=literal(old), replacement=literal(new))


def _flag_words(truth: float) -> list[str]:
    return [word for key in spellings_of(f"{truth:.0f}") for word in spellings(key)]
