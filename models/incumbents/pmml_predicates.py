"""PMML's predicates, as tests of one field's value."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from riskplane.models.errors import InputError
from riskplane.models.features.spelling import category_key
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
_ITEM = re.compile(r'"((?:\\"|[^"])*)"|(\S+)')


def unknown(what: str) -> InputError:
    return InputError(f"The PMML has {what}, which cannot be imported exactly.")


@dataclass
class Predicates:
    """Compiles the predicates of one field, and keeps the values that they name."""

    are_numbers: bool
    constants: dict[float | str, str]
    """Each as it is compared, and as it is written."""

    def compile(self, element: Element) -> Test:
        match element.tag:
            case "True" | "False":
                return lambda _: element.tag == "True"
            case "SimplePredicate":
                return self._simple(element.attrib["operator"], element.get("value"))
            case "SimpleSetPredicate":
                [array] = element
                items = _ITEM.findall(array.text or "")
                members = {self.read(quoted.replace('\\"', '"') or bare) for quoted, bare in items}
                wanted = {"isIn": True, "isNotIn": False}[element.attrib["booleanOperator"]]
                return lambda x: None if x is None else (x in members) == wanted
            case "CompoundPredicate":
                tests = list(map(self.compile, element))
                return _compound(element.attrib["booleanOperator"], tests)
        raise unknown(f"the element {listed([element.tag])} in place of a predicate")

    def read(self, text: str) -> float | str:
        value = float(text) if self.are_numbers else category_key(text)
        if self.constants.setdefault(value, text).strip() != text.strip() and not self.are_numbers:
            raise unknown(f"the categories {listed([self.constants[value], text])}, one here")
        return value

    def _simple(self, name: str, text: str | None) -> Test:
        if name in ("isMissing", "isNotMissing"):
            return lambda x: (x is None) == (name == "isMissing")
        compare = {"equal": operator.eq, "notEqual": operator.ne, **_ORDERINGS}.get(name)
        if compare is None or text is None:
            raise unknown(f"the operator {listed([name])}" + " with no value" * (text is None))
        constant = self.read(text)
        return lambda x: None if x is None else compare(x, constant)


def compares_order(element: Element) -> bool:
    return any(one.get("operator") in _ORDERINGS for one in element.iter("SimplePredicate"))


def _compound(name: str, tests: list[Test]) -> Test:
    if name not in ("and", "or", "xor", "surrogate"):
        raise unknown(f"the booleanOperator {listed([name])}")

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
