"""Rejected applicants as rows of the field matrix, in which nothing marks them as rejects.

A reject often lacks what is only settled for a loan, such as its term. Left as null, that would
teach a model that null is a risk. Each such cell is drawn from an accepted loan.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.deciding.typed_rows import read_rows
from riskplane.models.errors import InputError
from riskplane.models.expressions.derived import Derivation
from riskplane.models.fields.records import lists_in
from riskplane.models.fields.schema import UNSEEN, InputSchema
from riskplane.models.parsing.spelling import category_key
from riskplane.models.parsing.table import Table
from riskplane.models.roles.decision import Roles
from riskplane.models.sampling.labels import as_text
from riskplane.models.specification import check_reject_columns
from riskplane.models.wording import listed

FEWEST_REJECTS = 10
# Rejects do have thin files more often. A field is lacking if its null share is higher by this.
_LACKING = 0.25
# If a larger share of rejects lies outside the accepted loans' range, a knock-out rule did it.
_RULED_OUT = 0.05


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
            f"and needs {FEWEST_REJECTS}. {causes}".strip(),
            field="rejects",
        )
    # One donor for each reject, so that an amount and a term still go together.
    random = np.random.default_rng(seed)
    chosen = random.integers(accepted.height, size=len(matrix))
    donors = schema.asked.matrix(accepted[chosen])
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
    partly_unread = [name for name, notes in rejects.notes.items() if notes.unread_cells]
    if unread := [name for name in schema.asked.names if name in partly_unread]:
        warnings.append(
            f"The upload took some unreadable cells of the rejects' {listed(unread)} for null."
        )
    if failed := int(read.failed.sum()):
        warnings.append(f"{failed:,} rejects cannot be scored, and are left out. {causes}")
    if schema.derived:
        derive = Derivation(schema)
        names, records = derive.formulas.lists, derive.formulas.records
        ours = derive(matrix, records(lists_in(rejects.frame, names, ~read.failed)))
        theirs = derive(donors, records(lists_in(accepted, names, chosen)))
        matrix = _filled_in(
            ours, theirs, schema, dict(zip(schema.asked.names, drawn.T, strict=True))
        )
    return ReadRejects(matrix, filled, warnings)


def knock_out_warnings(rejects: Table, accepted: Roles) -> Iterator[str]:
    """Warn of values that only rejects have, since a rule must have kept them out of the book."""
    keep = "If a rule declined them, that rule must stay."
    for name, cause in accepted.set_aside.items():
        if cause in ("constant", "empty") and name in rejects.frame.columns:
            ours, theirs = (
                _keys(frame.get_column(name)) for frame in (accepted.frame, rejects.frame)
            )
            if count := sum(rows for key, rows in theirs.items() if key not in ours):
                yield (
                    f"{listed([name])} is {cause} among the accepted loans, but {count:,} rejects "
                    f"have another value. The model knows nothing of it. {keep}"
                )
    fields = [field for field in accepted.fields if field.name in rejects.frame.columns]
    read = read_rows(rejects.frame, fields, ())
    for field, values in zip(fields, read.matrix[~read.failed].T, strict=True):
        beyond = values == UNSEEN
        if field.kind != "category":
            beyond = np.zeros(len(values), dtype=bool)
            if field.minimum is not None and field.maximum is not None:
                beyond = (values < field.minimum) | (values > field.maximum)
                beyond &= ~np.isin(values, field.special_codes)
        if (count := int(beyond.sum())) >= max(_RULED_OUT * len(values), FEWEST_REJECTS):
            yield (
                f"{count:,} rejects have a value of {listed([field.name])} unlike that of any "
                f"accepted loan. The model knows nothing of how such applicants repay. {keep}"
            )


def _keys(column: pl.Series) -> dict[str, int]:
    """Count a column's values, whatever their spelling. Null is not one."""
    keys = Counter[str]()
    for text, rows in as_text(column).drop_nulls().alias("value").value_counts().iter_rows():
        keys[category_key(text)] += rows
    return keys


def _filled_in(
    derived: Floats, donors: Floats, schema: InputSchema, drawn: Mapping[str, Booleans]
) -> Floats:
    """Take from the donor a derived category that is unseen, and the sums over a drawn list."""
    matrix = derived[:, : len(schema.fields)]
    taken = (matrix == UNSEEN) & np.array([field.kind == "category" for field in schema.fields])
    for at, field in enumerate(schema.fields):
        for name in (name for name in field.reads if schema.known[name].kind == "list"):
            taken[:, at] |= drawn[name]
    return np.where(taken, donors[:, : len(schema.fields)], matrix)
