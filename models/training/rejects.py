"""Rejected applicants as rows of the field matrix, in which nothing marks them as rejects.

A reject often lacks what is only settled for a loan, such as its term. Left as null, that would
teach a model that null is a risk. Each such cell is drawn from an accepted loan.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from riskplane.models.arrays import Floats
from riskplane.models.deciding.typed_rows import read_rows
from riskplane.models.errors import InputError
from riskplane.models.expressions.derived import Derivation
from riskplane.models.features.schema import UNSEEN, InputSchema
from riskplane.models.features.table import Table
from riskplane.models.specification import check_reject_columns
from riskplane.models.wording import listed

FEWEST_REJECTS = 10
# Rejects do have thin files more often. A field is lacking if its null share is higher by this.
_LACKING = 0.25


class ReadRejects(NamedTuple):
    matrix: Floats
    filled_fields: tuple[str, ...]
    warnings: list[str]


def read_rejects(
    rejects: Table, schema: InputSchema, accepted: pl.DataFrame, seed: int
) -> ReadRejects:
    fields = schema.asked.fields
    check_reject_columns(schema.asked.names, rejects.kinds)
    read = read_rows(rejects.frame, fields, ())
    matrix, causes = read.matrix[~read.failed], " ".join(read.causes[:3])
    if len(matrix) < FEWEST_REJECTS:
        raise InputError(
            f"The table of `rejects` has {len(matrix)} rows that can be scored, "
            f"and needs {FEWEST_REJECTS}. {causes}".strip()
        )
    # One donor for each reject, so that an amount and a term still go together.
    random = np.random.default_rng(seed)
    donors = schema.asked.matrix(accepted[random.integers(accepted.height, size=len(matrix))])
    null = np.isnan(matrix)
    never_null = np.array([not field.nullable for field in fields])
    is_lacking = null.mean(axis=0) > np.isnan(donors).mean(axis=0) + _LACKING
    unseen = (matrix == UNSEEN) & np.array([field.kind == "category" for field in fields])
    drawn = (null & (is_lacking | never_null)) | unseen
    matrix = np.where(drawn, donors, matrix)
    filled = tuple(field.name for field, own in zip(fields, drawn.T, strict=True) if own.any())
    warnings = []
    if filled:
        warnings.append(
            f"Some rejects lack {listed(filled)}, or hold a category that no accepted loan has. "
            "Those cells were drawn from accepted loans, so that they do not mark a reject."
        )
    doubted = [name for name, doubts in rejects.doubts.items() if doubts.unread_cells]
    if unread := [name for name in schema.asked.names if name in doubted]:
        warnings.append(
            f"The upload took some unreadable cells of the rejects' {listed(unread)} for null."
        )
    if failed := int(read.failed.sum()):
        warnings.append(f"{failed:,} rejects cannot be scored, and are left out. {causes}")
    if schema.derived:
        matrix = _with_derived(matrix, donors, schema)
    return ReadRejects(matrix, filled, warnings)


def _with_derived(sent: Floats, donors: Floats, schema: InputSchema) -> Floats:
    derive, scored = Derivation(schema), len(schema.fields)
    matrix = derive(sent)[:, :scored]
    unseen = (matrix == UNSEEN) & np.array([field.kind == "category" for field in schema.fields])
    return np.where(unseen, derive(donors)[:, :scored], matrix)
