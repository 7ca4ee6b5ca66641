"""A PMML `Scorecard`. Each characteristic reads one field, and its first true attribute counts."""

import io
import math
from collections.abc import Collection
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from riskplane.models.errors import InputError
from riskplane.models.incumbents.bin_labels import after
from riskplane.models.incumbents.card import Card, FieldPoints
from riskplane.models.incumbents.columns import Columns
from riskplane.models.incumbents.incumbent import (
    MOST_BINS,
    MOST_DEPTH,
    MOST_NODES,
    check_limit,
    refusing_damage,
)
from riskplane.models.incumbents.pmml_predicates import Predicates, Value, compares_order, unknown
from riskplane.models.wording import listed, number_text

# These say nothing of how a score is computed.
_REMARKS = {
    "Extension",
    "Header",
    "MiningBuildTask",
    "ModelStats",
    "ModelExplanation",
    "ModelVerification",
}
_INSTEAD = (
    "Import a card as its points table (format scorecard), or a model that Riskplane exported as "
    "its artifact (format artifact)."
)
_MOST_TRIALS = 20_000_000
"""Of one field: each value that it names is tried on each of its predicates."""
_UNNAMED = "\0"
"""Stands for any category that no predicate names. XML cannot hold it."""


def read_pmml(content: bytes, columns: Columns) -> Card:
    with refusing_damage("PMML Scorecard"):
        root = _parse(content)
        if root.tag != "PMML":
            raise InputError(f"The file is not PMML: its first element is {listed([root.tag])}.")
        _allow(root, {"DataDictionary", "TransformationDictionary", "Scorecard"})
        if len(cards := root.findall("Scorecard")) != 1:
            raise InputError(f"The PMML must hold one Scorecard, and has {len(cards)}.")
        return _card(root, cards[0], columns)


def _parse(content: bytes) -> Element:
    """Without namespaces or remarks."""
    depth, events = 0, ("start", "end")
    try:
        parsing = ElementTree.iterparse(io.BytesIO(content), events, forbid_dtd=True)
        for count, (event, element) in enumerate(parsing):
            depth += 1 if event == "start" else -1
            check_limit(depth, MOST_DEPTH, "levels of XML")
            check_limit(count // 2, MOST_NODES, "XML elements")
            if event == "end":
                element.tag = element.tag.rpartition("}")[2]
                element[:] = [child for child in element if child.tag not in _REMARKS]
    except DefusedXmlException:
        raise InputError("The PMML has a DOCTYPE or an XML entity, which is never read.") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise InputError(f"The file is not PMML, since it is not sound XML: {error}.") from None
    return element


def _allow(parent: Element, tags: Collection[str]) -> None:
    for child in parent:
        if child.tag not in tags:
            named = f" named {listed([child.get('name')])}" if child.get("name") else ""
            refusal = unknown(f"the element {listed([child.tag])}{named} in its {parent.tag}")
            raise InputError(f"{refusal} {_INSTEAD}")


def _card(root: Element, card: Element, columns: Columns) -> Card:
    _allow(card, {"MiningSchema", "Output", "LocalTransformations", "Characteristics"})
    for computed in (*root.iter("TransformationDictionary"), *root.iter("LocalTransformations")):
        _allow(computed, ())
    if card.get("isScorable") in ("false", "0"):
        raise InputError("The PMML says that its Scorecard is not for scoring (isScorable).")
    check_limit(len(card.findall(".//Attribute")), MOST_BINS, "bins")
    [characteristics] = card.findall("Characteristics")
    _allow(characteristics, {"Characteristic"})
    by_field: dict[str, list[Element]] = {}
    for characteristic in characteristics:
        _allow(characteristic, {"Attribute"})
        for attribute in characteristic:
            if attribute.find("ComplexPartialScore") is not None or len(attribute) != 1:
                raise unknown(
                    f"an Attribute that holds {listed(one.tag for one in attribute) or 'nothing'}"
                )
        read = {one.attrib["field"] for one in characteristic.iter() if "field" in one.attrib}
        if len(read) != 1:
            name = listed([characteristic.get("name", "")])
            raise unknown(f"a Characteristic, {name}, that reads {len(read)} fields and not one")
        by_field.setdefault(read.pop(), []).append(characteristic)
    declared = {one.get("name"): one for one in root.iter("DataField")}
    mined = {one.get("name"): one for one in card.iter("MiningField")}
    fields = [
        _Field(name, own, declared[feature], mined[feature], columns).points()
        for name, (feature, own) in zip(columns.require([*by_field]), by_field.items(), strict=True)
    ]
    warnings = []
    if computed_outputs := [one.get("name") for one in card.iter("OutputField") if len(one)]:
        warnings.append(
            f"The PMML's outputs {listed(computed_outputs)} were left out. The Scorecard's own "
            "sum of points is taken as the score."
        )
    if card.get("useReasonCodes") != "false":
        warnings.append("The PMML's reason codes were left out. Word the model's reasons instead.")
    return Card("PMML", float(card.get("initialScore", 0)), fields, warnings=warnings)


class _Field:
    """Finds a field's bins by trying the values at which its predicates can change."""

    def __init__(
        self,
        name: str,
        characteristics: list[Element],
        declared: Element,
        mined: Element,
        columns: Columns,
    ) -> None:
        _check_treatments(name, declared, mined)
        self._name = name
        is_amount = declared.get("optype") == "continuous" and columns.holds_numbers(name)
        self._is_ordered = any(map(compares_order, characteristics))
        self._predicates = Predicates(self._is_ordered or is_amount, {})
        self._attributes = [
            [
                (self._predicates.compile(test), float(one.attrib["partialScore"]))
                for one in own
                for test in one
            ]
            for own in characteristics
        ]
        size = sum(1 for own in characteristics for _ in own.iter())
        check_limit(size * len(self._predicates.constants), _MOST_TRIALS, "predicates times values")
        replacement = mined.get("missingValueReplacement")
        self._null = None if replacement is None else self._predicates.read(replacement)

    def points(self) -> FieldPoints:
        own = FieldPoints(self._name, null=self._at(self._null))
        constants = self._predicates.constants
        numbers = sorted(one for one in constants if isinstance(one, float) and math.isfinite(one))
        below = math.nextafter(min(numbers, default=0), -math.inf)
        if not self._predicates.are_numbers or not (
            self._is_ordered or self._at(below) is not None
        ):
            found = {text: self._at(value) for value, text in constants.items()}
            own.categories = {text: points for text, points in found.items() if points is not None}
            own.other = None if self._predicates.are_numbers else self._at(_UNNAMED)
            return own
        own.steps = [self._of_number(below, f"below {number_text(min(numbers, default=0))}")]
        for number in numbers:
            at = self._of_number(number, f"at {number_text(number)}")
            above = self._of_number(after(number), f"above {number_text(number)}")
            if at not in (own.steps[-1], above):
                own.codes[number] = at
            if above != own.steps[-1]:
                own.edges.append(after(number) if at == own.steps[-1] else number)
                own.steps.append(above)
        return own

    def _at(self, value: Value) -> float | None:
        """None if some characteristic has no attribute for it."""
        total = 0.0
        for attributes in self._attributes:
            if (
                found := next((points for test, points in attributes if test(value)), None)
            ) is None:
                return None
            total += found
        return total

    def _of_number(self, number: float, where: str) -> float:
        if (points := self._at(number)) is None:
            raise InputError(f"The bins of {listed([self._name])} have a gap {where}.")
        return points


def _check_treatments(name: str, declared: Element, mined: Element) -> None:
    """Refuse what changes a value before the predicates see it."""
    of_field = f"for {listed([name])}"
    if mined.get("outliers", "asIs") != "asIs":
        raise unknown(f"a treatment of outliers {of_field}")
    if any(one.get("property", "valid") != "valid" for one in declared):
        raise unknown(f"a Value that is declared missing or invalid {of_field}")
    if len(declared) and mined.get("invalidValueTreatment") in ("asMissing", "asValue"):
        raise unknown(f"an invalidValueTreatment that replaces values {of_field}")
