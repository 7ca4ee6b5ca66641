"""The scored columns and the chosen rows, as a schema and a sample to learn from."""

import numpy as np

from riskplane.models.errors import InputError
from riskplane.models.fields.schema import InputSchema
from riskplane.models.roles.decision import Roles
from riskplane.models.sampling.columns import no_fields_message
from riskplane.models.sampling.copies import borrowers
from riskplane.models.sampling.sample import Sample
from riskplane.models.sampling.table_options import TableOptions

_DIRECTIONS = {"increasing": 1, "decreasing": -1}


def schema_and_sample(roles: Roles, spec: TableOptions) -> tuple[InputSchema, Sample]:
    if not roles.fields:
        raise InputError(no_fields_message(roles.set_aside))
    rows, unscored = roles.rows, tuple(name for name in roles.set_aside if name not in spec.derived)
    schema = InputSchema(fields=roles.fields, unscored=unscored, sources=roles.sources)
    matrix, groups = schema.matrix(roles.frame), rows.groups
    is_counted = len(rows.distinct_positions) < len(rows.positions)  # each is a loan of its own
    if groups is None and not is_counted:
        groups = borrowers(matrix, rows.outcome)
    return schema, Sample(
        fields=schema.fields,
        directions=tuple(_DIRECTIONS.get(str(spec.monotone.get(name)), 0) for name in schema.names),
        classes=len(rows.classes),
        outputs=1 if spec.grades is None else len(rows.classes),
        matrix=matrix,
        outcome=rows.outcome,
        weight=np.ones(len(rows.outcome)) if rows.weight is None else rows.weight,
        stated_shapes=spec.monotone,
        groups=groups,
        stated_bins=spec.stated_bins,
        population_default_rate=spec.population_default_rate,
    )
