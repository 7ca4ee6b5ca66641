"""One field of a PMML Scorecard. Its bins are found by trying each value that the file names."""

import math
from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np

from riskplane.models.errors import InputError
from riskplane.models.model_import.bin_labels import Range, after
from riskplane.models.model_import.card import FieldPoints
from riskplane.models.model_import.columns import Columns
from riskplane.models.model_import.incumbent import check_limit, largest_below
from riskplane.models.model_import.pmml_expressions import (
    Expressions,
    fields_read,
    interval,
    sources_of,
    texts_named,
)
from riskplane.models.model_import.pmml_predicates import (
    DeclaredType,
    Predicates,
    Value,
    compares_order,
    unsupported,
)
from riskplane.models.parsing.spelling import MISSING, category_key, is_flag, read_flag
from riskplane.models.parsing.table import INFINITY
from riskplane.models.wording import listed, number_text

_UNNAMED = "\0"
"""Stands for any category that no predicate names. XML cannot hold it."""


class PmmlField:
    def __init__(
        self,
        name: str,
        characteristics: list[Element],
        declared: Element,
        mined: Element,
        derived: Mapping[str, Element],
        columns: Columns,
    ) -> None:
        _check_treatments(name, declared, mined)
        self._name, self._declared, self._columns = name, declared, columns
        self._scores_any_value = mined.get("invalidValueTreatment") == "asIs"
        read = {one for own in characteristics for one in fields_read(own)}
        steps = [step for one in sorted(read) for step in sources_of(one, derived)[1]]
        if any(step.get("dataType") == "float" for step in steps):
            raise unsupported(f"a field of the type float that is derived from {listed([name])}")
        self._is_ordered = any(map(compares_order, (*characteristics, *steps)))
        is_amount = declared.get("optype") == "continuous" and columns.holds_numbers(name)
        self._type = DeclaredType(declared, are_numbers=self._is_ordered or is_amount)
        for text in (text for step in steps for text in texts_named(step)):
            self._type.note(text)
        types = {one: DeclaredType(derived[one], are_numbers=True) for one in read & derived.keys()}
        derive = Expressions(derived).compiled_field
        predicates = Predicates({**types, declared.attrib["name"]: self._type}, derive)
        self._attributes = [
            [(predicates.compile(one[0]), float(one.attrib["partialScore"])) for one in own]
            for own in characteristics
        ]
        # A derived field may pass a value on as it is, to predicates that name it.
        for one, kind in types.items():
            for text in kind.constants.values():
                if self._type.are_numbers:
                    is_passed_on = kind.are_numbers
                else:
                    is_passed_on = derive(one)(category_key(text)) == category_key(text)
                if is_passed_on:
                    self._type.note(text)
        size = sum(1 for own in (*characteristics, *steps) for _ in own.iter())
        check_limit(size * len(self._type.constants), "predicates times values")
        replacement = mined.get("missingValueReplacement")
        self._null = None if replacement is None else self._type.read(replacement)

    def points(self) -> FieldPoints:
        own = FieldPoints(self._name, null=self._points_of(self._null))
        # Some tools write the largest number that there is for an open end.
        numbers = sorted(
            one for one in self._type.constants if isinstance(one, float) and abs(one) <= INFINITY
        )
        if self._type.are_numbers and (
            self._is_ordered
            or self._points_of(self._type.before(min(numbers, default=0))) is not None
        ):
            self._add_ranges(own, numbers)
        else:
            self._add_categories(own)
        return own

    def _add_categories(self, own: FieldPoints) -> None:
        held = {category_key(label): label for label in self._columns.labels(self._name)}
        found: dict[str, float] = {}
        for value, text in self._type.constants.items():
            key, points = category_key(text), self._points_of(value)
            is_null = key in MISSING and key not in held and points == own.null
            if points is not None and not is_null:
                found.setdefault(key, points)
        # Our own export lists every spelling of a yes and a no, which a flag takes anyway.
        truths = {(read_flag(key), points) for key, points in found.items()}
        if len(truths) == 2 and {truth for truth, _ in truths} == {True, False} and is_flag(held):
            found = {
                key: points for key in held for truth, points in truths if read_flag(key) is truth
            }
        written = {category_key(text): text for text in self._type.constants.values()} | held
        own.categories = {written[key]: points for key, points in found.items()}
        is_closed = self._declared.find("Value") is not None and not self._scores_any_value
        if not (self._type.are_numbers or self._type.order or is_closed):
            own.other = self._points_of(_UNNAMED)

    def _add_ranges(self, own: FieldPoints, numbers: list[float]) -> None:
        """Each named number starts a range of its own, and another for what lies above it."""
        kind, whole = self._type, self._declared.get("dataType") == "integer"
        runs = [(-math.inf, self._points_of(kind.before(min(numbers, default=0))))]
        for number, following in zip(numbers, [*numbers[1:], math.inf], strict=False):
            at, above = self._points_of(number), self._points_of(kind.after(number))
            if kind.after(number) == following:
                above = at
            neighbours = runs[-1][1], above
            if at is not None and at not in neighbours and None not in neighbours:
                own.codes[kind.shortest(number)], at = at, above
            for start, points in ((number, at), (kind.after(number), above)):
                if points != runs[-1][1]:
                    runs.append((self._first_read_as(start), points))
        ranges = []
        for (low, points), (high, _) in zip(runs, [*runs[1:], (math.inf, None)], strict=True):
            if points is not None:
                ranges.append((Range(low, high), points))
            elif math.isfinite(high - low) and not (whole and math.ceil(low) >= high):
                where = "at" if low in numbers else "above"
                raise InputError(
                    f"The bins of {listed([self._name])} have a gap {where} {number_text(low)}."
                )
        if not ranges:
            raise InputError(f"The bins of {listed([self._name])} hold no number.")
        own.set_ranges(ranges)
        valid = list(map(interval, self._declared.findall("Interval")))
        if valid and not self._scores_any_value:
            low, high = min(one.low for one in valid), max(one.high for one in valid)
            # Our own export writes a margin beyond any amount, only to keep infinity out.
            low, high = (
                x if abs(x) <= INFINITY else math.copysign(math.inf, x) for x in (low, high)
            )
            own.cover = Range(max(own.cover.low, low), min(own.cover.high, high))

    def _first_read_as(self, number: float) -> float:
        """A field of the type `float` rounds its values to 32 bits before it compares them."""
        if not self._type.is_float:
            return number
        return after(float(largest_below(np.array([number], dtype=np.float32))[0]))

    def _points_of(self, value: Value) -> float | None:
        """Return the value's points, or None if some characteristic has no attribute for it."""
        total = 0.0
        for attributes in self._attributes:
            found = next((points for test, points in attributes if test(value)), None)
            if found is None:
                return None
            total += found
        return total


def _check_treatments(name: str, declared: Element, mined: Element) -> None:
    """Refuse what changes a value before the predicates see it."""
    of_field = f"for {listed([name])}"
    if mined.get("outliers", "asIs") != "asIs":
        raise unsupported(f"a treatment of outliers {of_field}")
    if any(one.get("property", "valid") != "valid" for one in declared):
        raise unsupported(f"a Value that is declared missing or invalid {of_field}")
    if len(declared) and mined.get("invalidValueTreatment") in ("asMissing", "asValue"):
        raise unsupported(f"an invalidValueTreatment that replaces values {of_field}")
    if declared.get("dataType", "").startswith(("date", "time")):
        raise unsupported(f"the dataType {listed([declared.get('dataType')])} {of_field}")
    if mined.get("optype", declared.get("optype")) != declared.get("optype") and len(declared):
        raise unsupported(f"a MiningField with another optype than its DataField {of_field}")
