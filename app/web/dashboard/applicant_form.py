"""One applicant, in a form made from a version's fields and a policy's inputs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from riskplane.app.common.errors import Invalid
from riskplane.app.web.dashboard.forms import Form
from riskplane.models.deciding.strategy import BrokenStrategy, Strategy
from riskplane.models.expressions.syntax import what_to_type
from riskplane.models.fields.declared import InputKind
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.lifetime.curves import Curves
from riskplane.models.policy import Policy


@dataclass(frozen=True)
class ApplicantForm:
    version_schema: InputSchema
    policy: Policy
    curves: Curves | None

    @property
    def schema(self) -> InputSchema:
        return self.version_schema.asked

    @property
    def inputs(self) -> dict[str, InputKind]:
        kinds = {name: field.kind for name, field in self.policy.input_fields.items()}
        if self.schema.optional and self.policy.has_strategy:
            with suppress(BrokenStrategy):  # a draft's faults are shown at their own places
                strategy = Strategy(self.version_schema, self.policy, curves=self.curves)
                kinds |= {one.name: one.kind for one in strategy.inputs}
        return {name: kind for name, kind in kinds.items() if name not in self.schema.names}

    def list_input(self, name: str) -> Field:
        return (self.policy.input_fields | self.version_schema.known)[name]

    @property
    def typical(self) -> dict[str, Any]:
        return {field.name: field.example for field in self.schema.fields}

    def read(self, form: Form) -> dict[str, Any]:
        """Return the applicant that was typed. A blank control is null."""
        applicant: dict[str, Any] = {}
        for at, field in enumerate(self.schema.fields):
            key = f"field.{at}"
            if field.kind == "category" and form.filled(key):
                applicant[field.name] = form.chosen(key, field.categories)[0]
            elif field.kind in ("date", "list"):
                applicant[field.name] = form.text(key).strip() or None
            else:
                applicant[field.name] = _number(field.name, form.text(key))
        for name, kind in self.inputs.items():
            text = form.text(f"input.{name}")
            applicant[name] = _number(name, text) if kind == "number" else text.strip() or None
        return applicant


def _number(name: str, text: str) -> float | None:
    """A form takes a decimal point, whatever mark the training file used."""
    try:
        return float(text) if text.strip() else None
    except ValueError:
        raise Invalid(f"{name!r}: {what_to_type(text)}.") from None
