"""The terms of an approval: the table's, the reviewer's, and those that follow from theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from riskplane.app.common.errors import Invalid
from riskplane.models.deciding.reworked_terms import BrokenRule, Reworked, RowOfTerms, Terms
from riskplane.models.deciding.strategy import Shown
from riskplane.models.expressions.steps import Kind
from riskplane.models.expressions.syntax import what_to_type
from riskplane.models.policy import Number
from riskplane.models.wording import listed

_READERS: dict[Kind, tuple[TypeAdapter[Any], str]] = {
    "number": (TypeAdapter(Annotated[Number, Field(allow_inf_nan=False)]), "a plain number"),
    "text": (TypeAdapter(str), "a text"),
    "date": (TypeAdapter(date), "a date, such as 2026-01-31"),
    "condition": (TypeAdapter(bool), "true or false"),
}


class Amended(NamedTuple):
    terms: Terms
    table: Terms
    reworked: Terms
    """What the table gives differently under the reviewer's terms, or None if it cannot say."""
    broken_rules: Sequence[BrokenRule] = ()


@dataclass(frozen=True)
class Offer:
    """What the table of terms gives one applicant, whatever the decision. Empty with no table."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """The type of each term that the table can set."""
    terms: Mapping[str, Shown] = field(default_factory=dict)
    """This applicant's terms, with None for each that could not be worked out."""
    row: RowOfTerms | None = None
    """None if the applicant matches no row."""

    def amended(self, given: Mapping[str, Shown]) -> Amended:
        """Put a reviewer's terms in place of the table's, and bring the others into line."""
        if not self.kinds:
            return Amended(dict(given), {}, {})
        if unknown := [name for name in given if name not in self.kinds]:
            raise Invalid(
                f"`terms`: the policy has no term {listed(unknown)}. It has {listed(self.kinds)}.",
                field="terms",
            )
        given = {name: self._read(name, one) for name, one in given.items()}
        others, stale, broken = self._reworked(given)
        terms = {name: value for name, value in others.items() if name not in stale} | given
        lacking = [name for name, value in terms.items() if value is None]
        if spoilt := [name for name in lacking if self.terms.get(name) is not None]:
            raise Invalid(
                f"`terms`: {listed(spoilt)} cannot be worked out from yours. Check each, and "
                "give a rate as a fraction, such as 0.079.",
                field="terms",
            )
        if lacking or not terms:
            raise Invalid(
                f"An approval needs `terms` here: the table of terms gives this applicant no "
                f"{listed(lacking or self.kinds)}.",
                field="terms",
            )
        reworked = {name: value for name, value in others.items() if value != self.terms[name]}
        return Amended(terms, dict(self.terms), reworked | dict.fromkeys(stale), broken)

    def _reworked(self, given: Terms) -> Reworked:
        """Refuse a figure, such as an instalment, that the other terms contradict."""
        if self.row is None or not given:
            return Reworked(dict(self.terms), [], [])
        reworked = self.row.reworked({name: given[name] for name in given if name in self.terms})
        for name in filter(given.__contains__, self.row.figures):
            right = reworked.terms[name]
            if name in reworked.stale and given[name] == self.terms[name]:
                cause = "was worked out for the table's terms, and not for yours"
            elif name not in reworked.stale and right not in (None, given[name]):
                cause = f"follows from the other terms, and for these it is {right}"
            else:
                continue
            raise Invalid(f"`terms`: {listed([name])} {cause}. Leave it out.", field="terms")
        return reworked

    def _read(self, name: str, value: Shown) -> Shown:
        if self.kinds[name] == "null":
            return value
        reader, wanted = _READERS[self.kinds[name]]
        try:
            read: Shown = reader.dump_python(reader.validate_python(value), mode="json")
        except ValidationError:
            is_typed_number = self.kinds[name] == "number" and isinstance(value, str)
            cause = f": {what_to_type(str(value))}" if is_typed_number else f" must be {wanted}"
            raise Invalid(f"`terms`: {listed([name])}{cause}.", field="terms") from None
        return read
