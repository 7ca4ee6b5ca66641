"""An applicant's term, which the curves need even if the version does not score it."""

from collections.abc import Mapping
from typing import Any

from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import read_cell, unreadable
from riskplane.models.fields.declared import DeclaredInput
from riskplane.models.fields.schema import Field
from riskplane.models.lifetime.curves import Curves
from riskplane.models.lifetime.tables import LONGEST_TERM

IN_MONTHS = DeclaredInput(kind="number", unit="months")
A_TERM = f"a term is a whole number of months from 1 to {LONGEST_TERM}"
_TERMS = frozenset(range(1, LONGEST_TERM + 1))


class TermReader:
    """Raises InputError if the model has no curves."""

    def __init__(self, model: CreditModel) -> None:
        if model.curves is None:
            raise InputError(
                "This version has no curves. Train or recalibrate one with `lifetime`.",
                field="curves",
            )
        self.curves, name = model.curves, model.curves.term_column
        own = model.schema.known.get(name)
        self.field: Field = own if own and own.kind == "number" else IN_MONTHS.field(name)

    def read(self, applicant: Mapping[str, Any]) -> int:
        """Return a flat applicant's term, or raise InputError."""
        if (sent := applicant.get(name := self.field.name)) is None:
            raise InputError(f"The curves need the applicant's term, {name!r}.", field="applicant")
        try:
            if self.is_a_term(months := read_cell(self.field, sent)):
                return int(months)
            cause: object = A_TERM
        except ValueError as error:
            cause = error
        raise InputError(unreadable(name, sent, cause) + ".", field="applicant")

    def is_a_term(self, cell: float) -> bool:
        return cell in _TERMS and cell not in self.field.special_codes


def unseen_term_warning(curves: Curves, term: int) -> str:
    borrowed = curves.groups[curves.tables.group_of_term[term]].terms
    nearest = min(borrowed, key=lambda seen: abs(seen - term))
    return (
        f"Training saw no loan with a term of {_months(term)}, so its curves are borrowed from "
        f"those of {_months(nearest)}."
    )


def _months(count: int) -> str:
    return f"{count} month{'s' * (count != 1)}"
