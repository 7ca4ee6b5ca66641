"""Which decisions a data set of the log was made of, so that an erasure can name it."""

import zlib

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app.db.tables import datasets, logged_datasets
from riskplane.models.arrays import Integers


class LogSource(BaseModel):
    model: str
    has_outcomes: bool
    declined_id: str | None
    """The data set of declined applicants that was made with it, unless that is erased."""


class Holder(BaseModel):
    id: str
    name: str | None


def record_members(
    connection: sa.Connection, dataset_id: str, source: LogSource, seqs: Integers
) -> None:
    """`seqs` are in order."""
    members = zlib.compress(np.diff(seqs, prepend=0).astype("<i8").tobytes())
    row = source.model_dump() | {"dataset_id": dataset_id, "members": members}
    connection.execute(logged_datasets.insert().values(row))


def log_source(connection: sa.Connection, dataset_id: str) -> LogSource | None:
    """None for a data set that was uploaded."""
    own = logged_datasets.c
    query = sa.select(own.model, own.has_outcomes, datasets.c.id.label("declined_id"))
    query = query.outerjoin_from(logged_datasets, datasets, datasets.c.id == own.declined_id)
    row = connection.execute(query.where(own.dataset_id == dataset_id)).first()
    return row and LogSource(**row._asdict())


def holders_of(connection: sa.Connection, seqs: Integers) -> list[Holder]:
    """The data sets that have a row of any of these decisions, oldest first."""
    query = sa.select(datasets.c.id, datasets.c.name, logged_datasets.c.members)
    query = query.join_from(logged_datasets, datasets).order_by(datasets.c.created_at)
    return [
        Holder(id=row.id, name=row.name)
        for row in connection.execute(query)
        if np.isin(seqs, np.frombuffer(zlib.decompress(row.members), "<i8").cumsum()).any()
    ]
