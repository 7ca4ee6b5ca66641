"""A scorecard's bins as PMML's characteristics, with the service's reason codes."""

import math
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

import numpy as np

from riskplane.models.deciding.phrasebook import Phrasebook, worded_values
from riskplane.models.exporting.arithmetic import Arithmetic
from riskplane.models.exporting.formulas import Variable, call
from riskplane.models.exporting.pmml_syntax import Syntax, element
from riskplane.models.exporting.points_table import Bin, Characteristic
from riskplane.models.policy import ReasonWording


def characteristic_elements(
    card: list[Characteristic],
    arithmetic: Arithmetic,
    syntax: Syntax,
    wording: Mapping[str, ReasonWording],
) -> Iterator[Element]:
    book = Phrasebook(arithmetic.schema, wording)
    for one in card:
        attributes = []
        for own in _bins(one, wording.get(one.field.name, ReasonWording())):
            phrase = one.position
            if not isinstance(own.value, tuple):
                phrase = book.phrases(np.full((1, len(arithmetic.fields)), own.value))[0, phrase]
            attributes.append(
                element(
                    "Attribute",
                    element("Extension", name="bin", value=own.label),
                    _predicate(own, arithmetic.fields[one.position], syntax),
                    partialScore=own.points,
                    reasonCode=book.codes[phrase],
                )
            )
        yield element(
            "Characteristic",
            *attributes,
            name=one.field.name,
            reasonCode=book.codes[one.position],
            baselineScore=one.mean_points,
        )


def _bins(one: Characteristic, wording: ReasonWording) -> list[Bin]:
    """Put ranges last, since the first match applies. A value with its own reason gets a bin."""
    bins = one.bins()
    if one.field.kind == "number":
        worded = set(worded_values(one.field, wording)).difference(own.value for own in bins)
        bins += map(one.bin_of_number, sorted(worded))
    return sorted(bins, key=lambda own: isinstance(own.value, tuple))


def _predicate(own: Bin, x: Variable, syntax: Syntax) -> Element:
    if not isinstance(own.value, tuple):
        test = call("is null", x) if math.isnan(own.value) else call("=", x, own.value)
        return syntax.predicate(test)
    ends = [
        element("SimplePredicate", field=syntax.name(x), operator=operator, value=end)
        for operator, end in zip(("greaterOrEqual", "lessThan"), own.value, strict=True)
        if math.isfinite(end)
    ]
    if len(ends) == 2:
        return element("CompoundPredicate", *ends, booleanOperator="and")
    return ends[0] if ends else element("True")
