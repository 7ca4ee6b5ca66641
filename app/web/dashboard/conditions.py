"""A condition from three choices, for someone who would rather not type one."""

import datetime
import math
from dataclasses import dataclass

from riskplane.app.common.errors import Invalid
from riskplane.app.web.dashboard.formats import typed
from riskplane.app.web.dashboard.forms import numbers_listed
from riskplane.models.deciding.names import BUILT_IN
from riskplane.models.expressions.steps import Kind
from riskplane.models.expressions.syntax import what_to_type, written_name

BUILT_IN_SOURCE = "Built in"
COMPARISONS = {
    ">": "is above, or after",
    ">=": "is at least",
    "<": "is below, or before",
    "<=": "is at most",
    "=": "is",
    "<>": "is not",
    "in": "is one of",
    "not in": "is none of",
    "is null": "is not known",
    "is not null": "is known",
}


@dataclass(frozen=True)
class Name:
    """Something that an expression can use."""

    name: str
    kind: Kind
    source: str
    words: tuple[str, ...] = ()
    special_codes: tuple[float, ...] = ()

    @property
    def written(self) -> str:
        return self.name if self.source == BUILT_IN_SOURCE else written_name(self.name, BUILT_IN)

    @property
    def key(self) -> str:
        """The value of its choice in the builder, which the page's script can also make."""
        return self.written if self.name.lower() in BUILT_IN else self.name


def condition(subject: Name, comparison: str, value: str) -> str:
    if comparison not in COMPARISONS:
        raise Invalid("`comparison`: that is not one of the choices.")
    if comparison in ("is null", "is not null"):
        return f"{subject.written} {comparison}"
    if comparison not in ("in", "not in"):
        compared = f"{subject.written} {comparison} {_literal(subject, value.strip())}"
        if comparison in ("=", "<>") or not subject.special_codes:
            return compared
        # Someone with no bureau score must not be told that it is too low.
        codes = ", ".join(map(typed, subject.special_codes))
        return f"{compared} and {subject.written} not in ({codes})"
    items = [_literal(subject, item) for item in _items(subject, value) or [""]]
    return f"{subject.written} {comparison} ({', '.join(items)})"


def _items(subject: Name, text: str) -> list[str]:
    if subject.kind == "number":
        return numbers_listed(text)
    if "," in text and ";" not in text and text.strip() not in subject.words:
        raise Invalid(
            "`value`: put a semicolon between the values, since a value may hold a comma. "
            "If this is one value, put a semicolon after it."
        )
    return [item.strip() for item in text.split(";") if item.strip()]


def _literal(subject: Name, text: str) -> str:
    if not text:
        raise Invalid("`value` must be filled in.")
    try:
        if subject.kind == "number":
            return _number(text)
        if subject.kind == "date":
            return f"date '{datetime.date.fromisoformat(text)}'"
        if subject.kind == "condition":
            return {"true": "true", "false": "false"}[text.lower()]
    except (ValueError, KeyError):
        if subject.kind == "number":
            raise Invalid(f"`value`: {what_to_type(text)}.") from None
        example = "2026-01-31" if subject.kind == "date" else "true or false"
        raise Invalid(f"`value`: write {text!r} as {example} is written.") from None
    return "'" + text.replace("'", "''") + "'"


def _number(text: str) -> str:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return typed(number)
