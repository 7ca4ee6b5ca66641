"""One applicant, in a form made from the models' fields and a policy's inputs."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from zlib import crc32

import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.typical import typical_values
from riskplane.app.scoring.scorer import Scorer
from riskplane.app.web.dashboard.forms import Form
from riskplane.models.deciding.borrowed_fields import Signatures, asked_by_all, signatures_of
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
    borrowed: Signatures

    @classmethod
    def of(cls, scorer: Scorer) -> Self:
        model = scorer.model
        return cls(model.schema, scorer.policy, model.curves, signatures_of(scorer.borrowed))

    @cached_property
    def fields(self) -> dict[str, Field]:
        """The fields that any model scores, by the name of their control.

        A draft may borrow another version between two sendings. So a borrowed field's control is
        named after the field's content, and what was typed is never read as another field's.
        """
        own = len(self.version_schema.asked.fields)
        asked = asked_by_all(self.version_schema, self.borrowed.values()).fields
        return {
            f"field.{at}" if at < own else f"borrowed.{crc32(one.model_dump_json().encode())}": one
            for at, one in enumerate(asked)
        }

    @property
    def inputs(self) -> dict[str, InputKind]:
        """The inputs of either arm."""
        schema = self.version_schema
        kinds = {name: field.kind for name, field in self.policy.input_fields.items()}
        for arm in self.policy.arms if schema.asked.optional and self.policy.has_strategy else ():
            with suppress(BrokenStrategy):  # a draft's faults are shown at their own places
                strategy = Strategy(schema, arm, curves=self.curves, borrowed=self.borrowed)
                kinds |= {one.name: one.kind for one in strategy.inputs}
        scored = {field.name for field in self.fields.values()}
        return {name: kind for name, kind in kinds.items() if name not in scored}

    def list_input(self, name: str) -> Field:
        return (self.policy.input_fields | self.version_schema.known)[name]

    def typical(self, engine: sa.Engine, dataset_id: str) -> dict[str, Any]:
        """Return an example applicant. It lacks any input that the training data did not have."""
        inputs = self.inputs
        dropped = (one for one in self.version_schema.optional if inputs.get(one.name) == one.kind)
        known = {field.name: field.example for field in (*dropped, *self.fields.values())}
        others = [one for name, one in self.policy.input_fields.items() if name not in known]
        return known | typical_values(engine, dataset_id, others)

    def read(self, form: Form) -> dict[str, Any]:
        """Return the applicant that was typed. A blank control is null."""
        applicant: dict[str, Any] = {}
        for key, field in self.fields.items():
            if key.startswith("borrowed.") and not form.texts(key):
                applicant[field.name] = field.example  # Its control is new, and starts as this.
            elif field.kind == "category" and form.filled(key):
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
