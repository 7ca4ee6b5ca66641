"""A PMML `Scorecard`. Each characteristic reads one field, and its first true attribute counts."""

import io
import math
from collections.abc import Collection, Mapping
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree
from scipy.special import logit

from riskplane.models.errors import InputError
from riskplane.models.model_import.card import Card
from riskplane.models.model_import.columns import Columns
from riskplane.models.model_import.incumbent import check_limit
from riskplane.models.model_import.pmml_expressions import Expressions, fields_read, sources_of
from riskplane.models.model_import.pmml_fields import PmmlField
from riskplane.models.model_import.pmml_predicates import unsupported
from riskplane.models.policy import PointsScale
from riskplane.models.wording import listed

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


def read_pmml(content: bytes, columns: Columns, policy_scale: PointsScale) -> Card:
    root = _parse(content)
    if root.tag != "PMML":
        raise InputError(f"The file is not PMML: its first element is {listed([root.tag])}.")
    _allow(root, {"DataDictionary", "TransformationDictionary", "Scorecard"})
    if len(cards := root.findall("Scorecard")) != 1:
        raise InputError(f"The PMML must hold one Scorecard, and has {len(cards)}.")
    return _card(root, cards[0], columns, policy_scale)


def _parse(content: bytes) -> Element:
    """Parse the XML, and drop its namespaces and the elements that do not affect a score."""
    depth, events = 0, ("start", "end")
    try:
        parsing = ElementTree.iterparse(io.BytesIO(content), events, forbid_dtd=True)
        for count, (event, element) in enumerate(parsing):
            depth += 1 if event == "start" else -1
            check_limit(depth, "levels of XML")
            check_limit(count // 2, "XML elements")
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
            what = f"the element {listed([child.tag])}{named} in its {parent.tag}"
            raise unsupported(what, _INSTEAD)


def _card(root: Element, card: Element, columns: Columns, policy_scale: PointsScale) -> Card:
    _allow(card, {"MiningSchema", "Output", "LocalTransformations", "Characteristics"})
    for computed in (*root.iter("TransformationDictionary"), *root.iter("LocalTransformations")):
        _allow(computed, {"DerivedField"})
    derived = {one.attrib["name"]: one for one in root.iter("DerivedField")}
    if card.get("isScorable") in ("false", "0"):
        raise InputError("The PMML says that its Scorecard is not for scoring (isScorable).")
    check_limit(len(card.findall(".//Attribute")), "bins")
    [characteristics] = card.findall("Characteristics")
    _allow(characteristics, {"Characteristic"})
    by_field: dict[str, list[Element]] = {}
    for characteristic in characteristics:
        _allow(characteristic, {"Attribute"})
        for attribute in characteristic:
            if attribute.find("ComplexPartialScore") is not None or len(attribute) != 1:
                raise unsupported(
                    f"an Attribute that holds {listed(one.tag for one in attribute) or 'nothing'}"
                )
        by_field.setdefault(_source_of(characteristic, derived), []).append(characteristic)
    declared = {one.get("name"): one for one in root.iter("DataField")}
    mined = {one.get("name"): one for one in card.iter("MiningField")}
    fields = [
        PmmlField(name, own, declared[feature], mined[feature], derived, columns).points()
        for name, (feature, own) in zip(columns.require([*by_field]), by_field.items(), strict=True)
    ]
    base_points, warnings = float(card.get("initialScore", 0)), []
    scale = _scale_of(card, base_points, policy_scale)
    computed_outputs = [one.get("name") for one in card.iter("OutputField") if len(one)]
    if computed_outputs and scale is None:
        warnings.append(
            f"The PMML's outputs {listed(computed_outputs)} were left out. The Scorecard's own "
            "sum of points is taken as the score."
        )
    if card.get("useReasonCodes") != "false":
        warnings.append("The PMML's reason codes were left out. Word the model's reasons instead.")
    return Card("PMML", base_points, fields, warnings=warnings, own_scale=scale)


def _source_of(characteristic: Element, derived: Mapping[str, Element]) -> str:
    """Return the one input field that the characteristic reads, directly or not."""
    traced = [sources_of(name, derived) for name in fields_read(characteristic)]
    for _, steps in traced:
        check_limit(len(steps), "derived fields for one characteristic")
    if len(read := {name for names, _ in traced for name in names}) != 1:
        name = listed([characteristic.get("name", "")])
        what = f"a Characteristic, {name}, that reads {len(read)} fields and not one"
        raise unsupported(what, _INSTEAD)
    return read.pop()


def _scale_of(card: Element, base_points: float, usual: PointsScale) -> PointsScale | None:
    """Return the scale that an output `probability_of_default` holds, as our own export's does.

    log-odds = (offset - score) / factor, so two scores give both. A third checks the formula.
    """
    computed = {one.attrib["name"]: one for one in card.iter("OutputField") if len(one)}
    if not (names := [name for name in computed if name.endswith("probability_of_default")]):
        return None
    scores = {one.get("name") for one in card.findall(".//OutputField[@feature='predictedValue']")}
    try:
        if not sources_of(names[0], computed)[0] <= scores:
            return None
        pd = Expressions(computed, with_arithmetic=True).compiled_field(names[0])
        lower, middle, upper = logit([pd(base_points + step) for step in (-1.0, 0.0, 1.0)]).tolist()
    except InputError:
        return None
    if not (lower > middle and math.isclose(lower - middle, middle - upper, rel_tol=1e-6)):
        return None
    factor = 2 / (lower - upper)
    base_score = base_points + factor * (middle + math.log(usual.base_odds))
    return PointsScale(
        base_score=round(base_score, 9),
        base_odds=usual.base_odds,
        points_to_double_odds=round(factor * math.log(2), 9),
    )
