"""A condition from three choices, for someone who would rather not type one."""

import datetime
import math
from dataclasses import dataclass

from riskplane.app.common.errors import Invalid
from riskplane.app.web.dashboard.formats import typed
from riskplane.models.deciding.names import BUILT_IN
from riskplane.models.expressions.steps import Kind
from riskplane.models.expressions.syntax import written_name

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
        return self.name if self.source == "Built in" else written_name(self.name, BUILT_IN)


def condition(subject: Name, comparison: str, value: str) -> str:
    """The items of a list are parted by semicolons, since a category may hold a comma."""
    if comparison not in COMPARISONS:
        raise Invalid("`comparison`: that is not one of the choices.")
    if comparison.startswith("is"):
        return f"{subject.written} {comparison}"
    if not comparison.endswith("in"):
        compared = f"{subject.written} {comparison} {_literal(subject, value.strip())}"
        if comparison in ("=", "<>") or not subject.special_codes:
            return compared
        # Someone with no bureau score must not be told that it is too low.
        codes = ", ".join(map(typed, subject.special_codes))
        return f"{compared} and {subject.written} not in ({codes})"
    items = [_literal(subject, item.strip()) for item in value.strip(" ;").split(";")]
    return f"{subject.written} {comparison} ({', '.join(items)})"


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
        example = {"number": "2500.5", "date": "2026-01-31"}.get(subject.kind, "true or false")
        raise Invalid(f"`value`: write {text!r} as {example} is written.") from None
    return "'" + text.replace("'", "''") + "'"


def _number(text: str) -> str:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return typed(number)
