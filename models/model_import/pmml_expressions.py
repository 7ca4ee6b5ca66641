"""The part of PMML's expressions that a card needs: recoding one field, and the formula of a PD."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from xml.etree.ElementTree import Element

from riskplane.models.model_import.bin_labels import Range, after
from riskplane.models.model_import.pmml_predicates import COMPARISONS, Value, unsupported
from riskplane.models.parsing.spelling import category_key
from riskplane.models.wording import listed

Expression = Callable[[Value], Value]
"""A function of the one field that it reads. A text is given as its `category_key`."""

_ARITHMETIC: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "exp": math.exp,
}
_TESTS: dict[str, Callable[..., bool]] = {
    **COMPARISONS,
    "isIn": lambda x, *members: x in members,
    "isNotIn": lambda x, *members: x not in members,
    "and": lambda *truths: all(truths),
    "or": lambda *truths: any(truths),
    "not": operator.not_,
}
# Categories match here whatever their case and spacing, so these calls change nothing.
_TIDYING = {("lowercase",), ("uppercase",), ("trimBlanks",), ("replace", "[\\s\xa0]+", " ")}
_NUMBER_TYPES = ("double", "float", "integer")


def sources_of(name: str, derived: Mapping[str, Element]) -> tuple[set[str], list[Element]]:
    """Return the input fields that a field is computed from, and the derived fields on the way."""
    seen, waiting = {name}, [name]
    while waiting:
        if (definition := derived.get(waiting.pop())) is not None:
            waiting += (new := fields_read(definition) - seen)
            seen |= new
    return seen - derived.keys(), [derived[one] for one in sorted(seen & derived.keys())]


def fields_read(element: Element) -> set[str]:
    return {one.attrib["field"] for one in element.iter() if "field" in one.attrib}


def interval(element: Element) -> Range:
    closure = element.attrib["closure"]
    low, high = float(element.get("leftMargin", "-inf")), float(element.get("rightMargin", "inf"))
    return Range(
        after(low) if closure.startswith("open") else low,
        after(high) if closure.endswith("Closed") else high,
    )


def texts_named(definition: Element) -> Iterator[str]:
    """Yield the constants at which the expression's answer can change."""
    for one in definition.iter():
        if one.tag == "MapValues":
            column = next(one.iter("FieldColumnPair")).attrib["column"]
            yield from (cell.text or "" for cell in one.iter(_local(column)))
        elif one.tag == "Interval":
            yield from filter(None, (one.get("leftMargin"), one.get("rightMargin")))
        elif one.tag == "Apply" and one.get("function") in _TESTS:
            yield from (constant.text or "" for constant in one.findall("Constant"))


class Expressions:
    def __init__(self, derived: Mapping[str, Element], *, with_arithmetic: bool = False) -> None:
        """Without arithmetic, an answer changes only at the constants that an expression names."""
        self._derived = derived
        self._functions = {**_TESTS, **(_ARITHMETIC if with_arithmetic else {})}
        self._compiled: dict[str, Expression | None] = {}

    def compiled_field(self, name: str) -> Expression:
        if name not in self._derived:
            return lambda x: x
        if name not in self._compiled:
            self._compiled[name] = None
            [expression] = self._derived[name]
            self._compiled[name] = self._compile(expression)
        if (compiled := self._compiled[name]) is None:
            raise ValueError(f"the field {listed([name])} is derived from itself")
        return compiled

    def _compile(self, element: Element) -> Expression:
        match element.tag:
            case "Constant":
                text = None if element.get("missing") == "true" else element.text or ""
                constant = _typed(text, element)
                return lambda _: constant
            case "FieldRef":
                value = self.compiled_field(element.attrib["field"])
            case "Apply":
                value = self._apply(element)
            case "MapValues":
                value = self._map_values(element)
            case "Discretize":
                value = self._discretize(element)
            case _:
                raise unsupported(f"the expression {listed([element.tag])}")
        if (if_null := _typed(element.get("mapMissingTo"), element)) is None:
            return value
        if element.tag == "Apply":
            raise unsupported("an Apply with a mapMissingTo")
        [source] = map(self.compiled_field, fields_read(element))
        return lambda x: if_null if source(x) is None else value(x)

    def _apply(self, element: Element) -> Expression:
        name, (first, *rest) = element.attrib["function"], map(self._compile, element)
        call = (name, *(one.text for one in element[1:]))
        if element.get("defaultValue") is not None:
            raise unsupported("an Apply with a defaultValue")
        if call in _TIDYING:
            return first
        if call == ("matches", ".+"):
            return lambda x: None if (text := first(x)) is None else text != ""
        if name in ("isMissing", "isNotMissing"):
            return lambda x: (first(x) is None) == (name == "isMissing")
        if name == "if":
            then, otherwise, *_ = *rest, lambda _: None
            return lambda x: (
                None if (test := first(x)) is None else (then if test else otherwise)(x)
            )
        if (function := self._functions.get(name)) is None:
            raise unsupported(f"a field that is derived by the function {listed([name])}")

        def apply(x: Value) -> Value:
            arguments = [one(x) for one in (first, *rest)]
            return None if None in arguments else function(*arguments)

        return apply

    def _map_values(self, element: Element) -> Expression:
        [pair] = element.findall("FieldColumnPair")
        source = self.compiled_field(pair.attrib["field"])
        default = _typed(element.get("defaultValue"), element)
        given, output = _local(pair.attrib["column"]), _local(element.attrib["outputColumn"])
        table = {
            category_key(row.findtext(given, "")): _typed(row.findtext(output), element)
            for row in reversed(element.findall("InlineTable/row"))
        }
        if not table:
            raise unsupported("a MapValues with no InlineTable")
        return lambda x: (
            None if (key := source(x)) is None else table.get(category_key(key), default)
        )

    def _discretize(self, element: Element) -> Expression:
        source = self.compiled_field(element.attrib["field"])
        default = _typed(element.get("defaultValue"), element)
        bins = [(interval(one[0]), _typed(one.attrib["binValue"], element)) for one in element]

        def discretize(x: Value) -> Value:
            if (number := source(x)) is None:
                return None
            return next(
                (own for span, own in bins if span.low <= float(number) < span.high), default
            )

        return discretize


def _typed(text: str | None, element: Element) -> Value:
    """Read a constant as its element's `dataType`. With none, it is a number if it can be."""
    if text is None:
        return None
    if (kind := element.get("dataType")) in (None, *_NUMBER_TYPES):
        try:
            return float(text)
        except ValueError:
            if kind:
                raise
    return category_key(text)


def _local(column: str) -> str:
    return column.rpartition(":")[2]
