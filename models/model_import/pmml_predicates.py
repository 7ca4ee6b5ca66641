"""PMML's predicates, as tests of one field's value."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import category_key
from riskplane.models.wording import listed

Value = float | str | None
Test = Callable[[Value], bool | None]
"""A comparison with null is neither true nor false, and gives None."""

_ORDERINGS = {
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
}
COMPARISONS = {"equal": operator.eq, "notEqual": operator.ne, **_ORDERINGS}
_ITEM = re.compile(r'"((?:\\"|[^"])*)"|(\S+)')


def unsupported(what: str, advice: str = "") -> InputError:
    return InputError(f"The PMML has {what}, which cannot be imported exactly. {advice}".strip())


class DeclaredType:
    """How a field's values are compared. It keeps those that the file names."""

    def __init__(self, declared: Element, *, are_numbers: bool) -> None:
        values = [one.attrib["value"] for one in declared.findall("Value")]
        kind = declared.get("dataType")
        ranked = values if declared.get("optype") == "ordinal" else []
        self.order = {category_key(text): rank for rank, text in enumerate(ranked)}
        """An ordinal field's values rank as they are declared, whatever they look like."""
        self.are_numbers = are_numbers and not self.order and kind not in ("string", "boolean")
        self.is_float = self.are_numbers and kind == "float"
        self._bits = np.float32 if self.is_float else np.float64
        self.constants: dict[float | str, str] = {}
        """The text of each constant, by the value that it is compared as."""
        for text in values:
            self.read(text)

    def read(self, text: str) -> float | str:
        value = self.note(text)
        if not self.are_numbers and self.constants[value].strip() != text.strip():
            raise unsupported(f"the categories {listed([self.constants[value], text])}, one here")
        return value

    def note(self, text: str) -> float | str:
        with np.errstate(over="ignore"):
            value = float(self._bits(float(text))) if self.are_numbers else category_key(text)
        self.constants.setdefault(value, text)
        return value

    def before(self, number: float) -> float:
        return -self.after(-number)

    def after(self, number: float) -> float:
        return float(np.nextafter(self._bits(number), self._bits(np.inf)))

    def shortest(self, number: float) -> float:
        """Return the number as an applicant would send it: 0.3, for the nearest 32-bit float."""
        return float(str(self._bits(number)))


@dataclass
class Predicates:
    """A compiler of the predicates that read one input field, or fields derived from it."""

    types: Mapping[str, DeclaredType]
    derive: Callable[[str], Callable[[Value], Value]]

    def compile(self, element: Element) -> Test:
        match element.tag:
            case "True" | "False":
                return lambda _: element.tag == "True"
            case "CompoundPredicate":
                tests = list(map(self.compile, element))
                return _compound(element.attrib["booleanOperator"], tests)
            case "SimplePredicate" | "SimpleSetPredicate":
                field = element.attrib["field"]
                kind, value = self.types[field], self.derive(field)
                test = (_simple if element.tag == "SimplePredicate" else _among)(element, kind)
                as_declared = float if kind.are_numbers else category_key
                return lambda x: test(None if (own := value(x)) is None else as_declared(own))
        raise unsupported(f"the element {listed([element.tag])} in place of a predicate")


def compares_order(element: Element) -> bool:
    return any(
        one.tag == "Interval" or one.get("operator", one.get("function")) in _ORDERINGS
        for one in element.iter()
    )


def _among(element: Element, kind: DeclaredType) -> Test:
    [array] = element
    items = _ITEM.findall(array.text or "")
    members = {kind.read(quoted.replace('\\"', '"') or bare) for quoted, bare in items}
    wanted = {"isIn": True, "isNotIn": False}[element.attrib["booleanOperator"]]
    return lambda x: None if x is None else (x in members) == wanted


def _simple(element: Element, kind: DeclaredType) -> Test:
    name, text = element.attrib["operator"], element.get("value")
    if name in ("isMissing", "isNotMissing"):
        return lambda x: (x is None) == (name == "isMissing")
    if (compare := COMPARISONS.get(name)) is None or text is None:
        raise unsupported(f"the operator {listed([name])}" + " with no value" * (text is None))
    constant = kind.read(text)
    if kind.are_numbers or name not in _ORDERINGS:
        return lambda x: None if x is None else compare(x, constant)
    if (rank := kind.order.get(str(constant))) is None:
        raise unsupported(
            f"{name} {listed([text])} on a field that declares no order with that value"
        )
    return lambda x: compare(kind.order[str(x)], rank) if x in kind.order else None


def _compound(name: str, tests: list[Test]) -> Test:
    if name not in ("and", "or", "xor", "surrogate"):
        raise unsupported(f"the booleanOperator {listed([name])}")

    def test(x: Value) -> bool | None:
        truths = [one(x) for one in tests]
        if name == "surrogate":
            return next((truth for truth in truths if truth is not None), None)
        if name != "xor" and (name == "or") in truths:
            return name == "or"
        if None in truths:
            return None
        return truths.count(True) % 2 == 1 if name == "xor" else name == "and"

    return test
