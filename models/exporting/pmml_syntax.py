"""Formulas, and the reading of an applicant's fields, as PMML's elements."""

from collections.abc import Iterable, Mapping
from functools import reduce
from xml.etree.ElementTree import Element

from riskplane.models.exporting.arithmetic import Arithmetic
from riskplane.models.exporting.formulas import Call, Case, Formula, Variable, call, case, quotient
from riskplane.models.exporting.texts import category_spellings, missing_words
from riskplane.models.fields.schema import UNSEEN, Field

DOUBLE = {"optype": "continuous", "dataType": "double"}
TYPES = {
    "number": DOUBLE,
    "category": {"optype": "categorical", "dataType": "string"},
    # As YYYY-MM-DD, since not every engine can count days between PMML's own dates.
    "date": {"optype": "categorical", "dataType": "string"},
}

_FUNCTIONS = {
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    "=": "equal",
    "in": "isIn",
    "not in": "isNotIn",
    "is null": "isMissing",
    "is not null": "isNotMissing",
}
_DATE = r"^(\d+)-(\d+)-(\d+).*"  # since engines disagree about `substring`
_DATE_PARTS = {Variable(-2): "year", Variable(-3): "month", Variable(-4): "day"}


def element(tag: str, /, *children: Element, text: object = None, **attributes: object) -> Element:
    made = Element(tag, {name: str(value) for name, value in attributes.items()})
    made.extend(children)
    made.text = None if text is None else str(text)
    return made


def array(numbers: Iterable[float]) -> Element:
    texts = list(map(repr, numbers))
    return element("Array", text=" ".join(texts), n=len(texts), type="real")


def inline_table(rows: Iterable[Mapping[str, object]]) -> Element:
    """Return an InlineTable of these rows, in which a null has no cell."""
    cells = ([element(tag, text=x) for tag, x in row.items() if x is not None] for row in rows)
    return element("InlineTable", *(element("row", *row) for row in cells))


class Syntax:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        self._inputs = dict(
            zip(arithmetic.definitions.inputs, arithmetic.schema.asked.fields, strict=True)
        )
        self.names = {one: own.name for one, own in self._inputs.items() if own.kind == "number"}
        """The names of the variables that are input fields with no conversion."""

    def name(self, variable: Variable) -> str:
        return self.names.get(variable, f"{self._arithmetic.prefix}{variable.number}")

    def derived_fields(self, needed: Iterable[Variable]) -> list[Element]:
        """Define these variables, which must be in order and include all that they read."""
        arithmetic, made = self._arithmetic, []
        titles = dict(zip(arithmetic.fields, arithmetic.schema.names, strict=True))
        for variable in needed:
            name, field = self.name(variable), self._inputs.get(variable)
            if field is None:
                value = self.formula(arithmetic.definitions.formulas[variable])
            elif field.kind == "date":
                for group, (part, title) in enumerate(_DATE_PARTS.items(), 1):
                    self.names[part] = f"{name}_{title}"
                    digits = _apply("replace", _field(field.name), _text(_DATE), _text(f"${group}"))
                    digits = _if_known(field, digits)
                    made.append(element("DerivedField", digits, name=self.names[part], **DOUBLE))
                value = _if_known(field, self.formula(_days_since_1970(*_DATE_PARTS)))
            elif field.kind == "category":
                text = f"{name}_text"
                made.append(element("DerivedField", _tidied(field), name=text, **TYPES["category"]))
                value = _code(field, text)
            else:
                continue
            shown = {"displayName": titles[variable]} if variable in titles else {}
            made.append(element("DerivedField", value, name=name, **shown, **DOUBLE))
        return made

    def formula(self, formula: Formula) -> Element:
        match formula:
            case None:
                return element("Constant", dataType="double", missing="true")
            case Variable():
                return _field(self.name(formula))
            case Call(function="+"):  # `sum` would skip a null
                parts = map(self.formula, formula.arguments)
                return reduce(lambda a, b: _apply("+", a, b), parts)
            case Call():
                function = _FUNCTIONS.get(formula.function, formula.function)
                return _apply(function, *map(self.formula, formula.arguments))
            case Case():
                chain = self.formula(formula.otherwise)
                for test, value in reversed(formula.branches):
                    chain = _apply("if", self.formula(test), self.formula(value), chain)
                return chain
        return element("Constant", text=formula, dataType="double")

    def predicate(self, test: Call) -> Element:
        """Return the predicate for a test of one variable against constants."""
        x, *constants = test.arguments
        if not isinstance(x, Variable):
            parts = [self.predicate(part) for part in test.arguments if isinstance(part, Call)]
            return element("CompoundPredicate", *parts, booleanOperator=test.function)
        field, operator = self.name(x), _FUNCTIONS[test.function]
        if test.function in ("in", "not in"):
            members = array(one for one in constants if isinstance(one, float))
            return element("SimpleSetPredicate", members, field=field, booleanOperator=operator)
        value = {"value": constants[0]} if constants else {}
        return element("SimplePredicate", field=field, operator=operator, **value)


def _apply(function: str, *arguments: Element) -> Element:
    return element("Apply", *arguments, function=function)


def _field(name: str) -> Element:
    return element("FieldRef", field=name)


def _text(text: str) -> Element:
    return element("Constant", text=text, dataType="string")


def _if_known(field: Field, value: Element) -> Element:
    return _apply("if", _apply("isNotMissing", _field(field.name)), value)


def _days_since_1970(year: Variable, month: Variable, day: Variable) -> Formula:
    """Years start in March, so that a leap day is the last of its year."""
    is_early = call("<", month, 3.0)
    years = case((is_early, call("-", year, 1.0)), otherwise=year)
    months = call("+", month, case((is_early, 9.0), otherwise=-3.0))
    leap_days = call("-", quotient(years, 4.0), quotient(years, 100.0)), quotient(years, 400.0)
    in_year = quotient(call("+", call("*", 153.0, months), 2.0), 5.0)
    return call("+", call("*", 365.0, years), *leap_days, in_year, day, -719_469.0)


def _tidied(field: Field) -> Element:
    """Return the field in lower case, with no outer spaces and single inner ones."""
    spaced = _apply("replace", _field(field.name), _text("[\\s\xa0]+"), _text(" "))
    return _apply("lowercase", _apply("trimBlanks", spaced))


def _code(field: Field, tidied: str) -> Element:
    codes = {
        " ".join(text.lower().split()): code
        for code, texts in category_spellings(field).items()
        for text in texts
    }
    found = element(
        "MapValues",
        element("FieldColumnPair", field=tidied, column="category"),
        inline_table({"category": text, "code": code} for text, code in codes.items()),
        outputColumn="code",
        dataType="double",
        defaultValue=UNSEEN,
    )
    words = [_text(word) for word in missing_words(field) if word]
    for is_known in (
        _apply("isNotIn", _field(tidied), *words),
        _apply("matches", _field(tidied), _text(".+")),
    ):
        found = _apply("if", is_known, found)
    return _if_known(field, found)
