"""A stored column's typical value, for an example applicant."""

from functools import lru_cache

import sqlalchemy as sa

from riskplane.app.datasets.store import find_dataset, load_table
from riskplane.models.fields.schema import Field, closed
from riskplane.models.parsing.spelling import Spelling
from riskplane.models.parsing.table import unnamed
from riskplane.models.roles.fields import describe_field


def typical_values(
    engine: sa.Engine, dataset_id: str, fields: list[Field]
) -> dict[str, float | str]:
    """Return the median or the commonest value of each field that the data set has.

    A column of free text has none, since its commonest value may be one borrower's own.
    """
    with engine.connect() as connection:
        if not fields or not (dataset := find_dataset(connection, dataset_id)):
            return {}
    kinds = {column.name: column.kind for column in dataset.columns}
    there = tuple(one for one in fields if kinds.get(one.name) == one.kind != "list")
    return _typical(engine, dataset_id, dataset.data_hash, there)


@lru_cache(maxsize=64)
def _typical(
    engine: sa.Engine, dataset_id: str, _data_hash: str, fields: tuple[Field, ...]
) -> dict[str, float | str]:
    """Loading reads the whole data set, so the result is kept until an erasure changes the hash."""
    with engine.connect() as connection:
        frame = load_table(connection, dataset_id, [one.name for one in fields]).frame
    found = {}
    for field in fields:
        values = unnamed(frame.get_column(field.name)).drop_nulls()
        if field.kind == "number":
            values = values.filter(values.is_between(*closed(field.valid_range)))
        elif field.categories:
            values = values.filter(field.matrix_column(values) >= 0)
        if len(values):
            found[field.name] = describe_field(values, Spelling(), field.special_codes).example
    return found
