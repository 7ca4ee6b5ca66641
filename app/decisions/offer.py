"""The terms on which a person approves a case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from riskplane.app.common.errors import Invalid
from riskplane.models.deciding.strategy import Shown
from riskplane.models.expressions.steps import Kind
from riskplane.models.expressions.typed_numbers import what_to_type
from riskplane.models.policy import Number
from riskplane.models.wording import listed

_READERS: dict[Kind, tuple[TypeAdapter[Any], str]] = {
    "number": (TypeAdapter(Annotated[Number, Field(allow_inf_nan=False)]), "a plain number"),
    "text": (TypeAdapter(str), "a text"),
    "date": (TypeAdapter(date), "a date, such as 2026-01-31"),
    "condition": (TypeAdapter(bool), "true or false"),
}


@dataclass(frozen=True)
class Offer:
    """What the table of terms gives one applicant, whatever the decision. Empty with no table."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """Of every term that the table can set."""
    terms: Mapping[str, Shown] = field(default_factory=dict)
    """This applicant's, with None for each that could not be worked out."""

    def amended(self, given: Mapping[str, Shown]) -> dict[str, Shown]:
        """Put a reviewer's terms in place of the table's. None may be left unknown."""
        if not self.kinds:
            return dict(given)
        if unknown := [name for name in given if name not in self.kinds]:
            raise Invalid(
                f"`terms`: the policy has no term {listed(unknown)}. It has {listed(self.kinds)}."
            )
        terms = {**self.terms, **{name: self._read(name, one) for name, one in given.items()}}
        if not terms or None in terms.values():
            lacking = [name for name, value in terms.items() if value is None] or self.kinds
            raise Invalid(
                f"An approval needs `terms` here: the table of terms gives this applicant no "
                f"{listed(lacking)}."
            )
        return terms

    def _read(self, name: str, value: Shown) -> Shown:
        if self.kinds[name] == "null":
            return value
        reader, wanted = _READERS[self.kinds[name]]
        try:
            read: Shown = reader.dump_python(reader.validate_python(value), mode="json")
        except ValidationError:
            if self.kinds[name] == "number" and isinstance(value, str):
                raise Invalid(f"`terms`: {listed([name])}: {what_to_type(value)}.") from None
            raise Invalid(f"`terms`: {listed([name])} must be {wanted}.") from None
        return read
