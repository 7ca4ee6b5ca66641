"""The one scoring path: log-odds = an intercept + a sum of components.

Calibration and blending are linear in the log-odds, so both are folded into the components, and
every model's contributions are the sum of its components'.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.components.component import Component
from riskplane.models.encoding.encoder import Encoder
from riskplane.models.encoding.value_sets import SafestValues
from riskplane.models.expressions.derived import Derivation
from riskplane.models.fields.records import NO_LISTS, NO_RECORDS, Lists, Records
from riskplane.models.fields.schema import InputSchema
from riskplane.models.fields.shapes import Shape
from riskplane.models.lifetime.curves import Curves
from riskplane.models.outputs import DEFAULT, Output


class CreditModel:
    """A stored model: an intercept plus components, which give the log-odds of its `output`.

    A row's answer has the same bits alone, in any batch, and after a round trip through an
    artifact. Threads may share a model.

    `schema` describes the fields, and `intercept` has one number for each of the output's log-odds.
    `shapes` are the fields' monotonic constraints, and play no part in the log-odds. A rating model
    has none, nor has one from an artifact before format 3. `safest` holds the best values that
    format 3 stored, which only the replay of a decision of the second edition reads. `curves`
    spread the PD over a loan's life, if the model has them.
    """

    def __init__(
        self,
        schema: InputSchema,
        components: Sequence[Component],
        intercept: Floats,
        output: Output = DEFAULT,
        shapes: Mapping[str, Shape] | None = None,
        safest: Mapping[str, SafestValues] | None = None,
        curves: Curves | None = None,
    ) -> None:
        self.schema = schema
        self.components = tuple(components)
        self.intercept = np.array(intercept, dtype=np.float64)
        self.output = output
        self.shapes = dict(shapes or {})
        self.safest = dict(safest or {})
        self.curves = curves
        self._fields = len(schema.fields)
        if self.intercept.shape != (self.output.width,) or not np.isfinite(self.intercept).all():
            raise ValueError(f"the intercept must be {self.output.width} finite number(s)")
        if any(known and known.keys() != set(schema.names) for known in (self.shapes, self.safest)):
            raise ValueError("shapes and safest values must be given for every field, or for none")
        self._derivation = Derivation(schema) if schema.derived else None
        self.lists = self._derivation.formulas.lists if self._derivation else {}
        """The lists that it reads, each with the fields that it reads of the records."""
        for component in self.components:
            if component.outputs != self.output.width:
                raise ValueError(f"a {component.kind} component has {component.outputs} outputs")
            if component.encoder.fields_needed > self._fields:
                raise ValueError(
                    f"a {component.kind} component reads a field that the schema lacks"
                )

    @property
    def grades(self) -> tuple[str, ...] | None:
        """The grades that the model itself gives, best first. None if a policy gives them."""
        return self.output.grades or None

    @cached_property
    def base(self) -> Floats:
        """The log-odds of the average applicant, as an array of the output's width."""
        return sum((component.base for component in self.components), start=self.intercept)

    @cached_property
    def base_risk(self) -> float:
        """The `risk` of the average applicant, from which the base score comes."""
        return self.output.base_risk(self.base)

    def records(self, lists: Lists) -> Mapping[str, Records]:
        return NO_RECORDS if self._derivation is None else self._derivation.formulas.records(lists)

    def with_derived(self, sent: Floats, records: Mapping[str, Records] = NO_RECORDS) -> Floats:
        """Turn the matrix of `schema.asked` into the field matrix, then each source's column."""
        return sent if self._derivation is None else self._derivation(sent, records)

    def field_matrix(self, sent: Floats, lists: Lists = NO_LISTS) -> Floats:
        """Turn the matrix of `schema.asked` into the field matrix, by computing derived fields."""
        return self.with_derived(sent, self.records(lists))[:, : self._fields]

    def log_odds(self, matrix: Floats) -> Floats:
        """Score a field matrix (rows, fields), and return the log-odds (rows, output width)."""
        log_odds = self.intercept[None].repeat(self._count_rows(matrix), 0)
        for component in self.components:
            component.add_values(matrix, log_odds)
        return log_odds

    def contributions(self, matrix: Floats) -> Floats:
        """Return the parts (rows, output width, fields) that add up to `log_odds` less `base`."""
        contributions = np.zeros((self._count_rows(matrix), self.output.width, self._fields))
        for component in self.components:
            component.add_contributions(matrix, contributions)
        return contributions

    def risk(self, by_output: Floats) -> Floats:
        """Collapse axis 1 of log-odds or of contributions to the one figure behind the score."""
        return self.output.risk(by_output)

    def warm_up(self) -> None:
        """Compile and prepare everything, so that the first applicant does not wait for it."""
        rows = np.zeros((9, self._fields))  # a block of rows and a lone one, which compile apart
        _ = self.base, self.log_odds(rows), self.contributions(rows)
        self.field_matrix(
            np.zeros((1, len(self.schema.asked.fields))), {n: [[]] for n in self.lists}
        )

    def on_fields(self, schema: InputSchema) -> Self:
        """Return the same model under another schema, which has every field that it reads."""
        positions = {name: at for at, name in enumerate(schema.names)}

        def moved(component: Component) -> Component:
            columns = [
                replace(column, field=positions[self.schema.names[column.field]])
                for column in component.encoder.columns
            ]
            return replace(component, encoder=Encoder(columns))

        if schema == self.schema:
            return self
        components = list(map(moved, self.components))
        return type(self)(schema, components, self.intercept, self.output, curves=self.curves)

    def ready_made(self) -> Self:
        """Return the model that is sent the fields which this one derives from lists."""
        if not self.lists:
            return self
        schema = self.schema.ready_made()
        return type(self)(schema, self.components, self.intercept, self.output, self.shapes)

    def with_shapes(self, shapes: Mapping[str, Shape]) -> Self:
        parts = self.schema, self.components, self.intercept, self.output
        return type(self)(*parts, shapes, curves=self.curves)

    def with_curves(self, curves: Curves | None) -> Self:
        """Return the model with these curves. A request may then carry their term's column."""
        schema = self.schema
        if curves and curves.term_column not in (*schema.known, *schema.unscored):
            parts = {name: getattr(schema, name) for name in InputSchema.model_fields}
            schema = InputSchema(**parts | {"unscored": (*schema.unscored, curves.term_column)})
        return type(self)(
            schema, self.components, self.intercept, self.output, self.shapes, self.safest, curves
        )

    def rescaled(self, slope: float, shift: float | Floats) -> Self:
        """Return the model whose log-odds are slope * this model's + shift."""
        moved = self.blend([self], [slope], shift)
        if slope > 0:
            moved.shapes, moved.curves = self.shapes, self.curves
        return moved

    @classmethod
    def blend(
        cls,
        models: Sequence["CreditModel"],
        weights: Sequence[float] | Floats,
        intercept: float | Floats,
    ) -> Self:
        """Return the model whose log-odds are intercept + the weighted sum of the models'."""
        schema, output = models[0].schema, models[0].output
        if any(model.schema != schema or model.output != output for model in models):
            raise ValueError("blended models must share their fields and grades")
        components: list[Component] = []
        total = np.zeros_like(models[0].intercept) + intercept
        for model, weight in zip(models, weights, strict=True):
            if weight != 0:
                components += [component.scaled(float(weight)) for component in model.components]
                total += weight * model.intercept
        return cls(schema, components, total, output)

    def _count_rows(self, matrix: Floats) -> int:
        if matrix.ndim != 2 or matrix.shape[1] != self._fields:
            raise ValueError(f"expected rows of {self._fields} fields, not {matrix.shape}")
        return len(matrix)
