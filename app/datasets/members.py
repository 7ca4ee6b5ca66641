"""Which decisions a data set of the log was made of, so that an erasure can find their rows."""

import zlib
from collections import defaultdict

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app.common.errors import NotFound
from riskplane.app.datasets.store import Dataset
from riskplane.app.db.tables import datasets, decisions, logged_datasets
from riskplane.app.ingest.names import find_column
from riskplane.models.arrays import Booleans, Integers
from riskplane.models.definition import DefaultDefinition, stated
from riskplane.models.outputs.target import LifetimeOptions

_ROWS_AT_A_TIME = 20_000


class LogSource(BaseModel):
    model: str
    has_outcomes: bool
    declined_id: str | None = None
    """The data set of declined applicants that was made with it, unless that is erased."""
    window_months: int | None = None
    """The performance window that labelled its dated loans, if it has any."""
    bad_days: int | None = None
    """The days past due that were then in force."""


def record_members(
    connection: sa.Connection, dataset_id: str, source: LogSource, seqs: Integers
) -> None:
    """Record each row's decision. `seqs` are in ascending order."""
    row = source.model_dump() | {"dataset_id": dataset_id, "members": _packed(seqs)}
    connection.execute(logged_datasets.insert().values(row))


def log_source(connection: sa.Connection, dataset_id: str) -> LogSource | None:
    """Return where in the log a data set came from, or None if it was uploaded."""
    own = logged_datasets.c
    declined = datasets.c.id.label("declined_id")
    query = sa.select(own.model, own.has_outcomes, own.window_months, own.bad_days, declined)
    query = query.outerjoin_from(logged_datasets, datasets, datasets.c.id == own.declined_id)
    row = connection.execute(query.where(own.dataset_id == dataset_id)).first()
    return row and LogSource(**row._asdict())


def labelling_definition(
    connection: sa.Connection, dataset: Dataset, target: str, lifetime: LifetimeOptions | None
) -> DefaultDefinition | None:
    """Return what is known of the definition of `target`, if we gave the data set that outcome."""
    if dataset.sample:
        return dataset.sample.definition_of(target, lifetime)
    source = log_source(connection, dataset.id)
    is_outcome = source and find_column(target, [dataset.columns[-2].name], {target})
    return stated(source.window_months, source.bad_days) if source and is_outcome else None


def members_of(connection: sa.Connection, dataset_id: str) -> tuple[str, Integers]:
    """Return the model, and the `seq` of each row's decision."""
    row = connection.execute(logged_datasets.select().filter_by(dataset_id=dataset_id)).first()
    if row is None:
        raise NotFound(
            f"There is no data set of the log with the `dataset_id` {dataset_id!r}.",
            field="dataset_id",
        )
    return row.model, _unpacked(row.members)


def set_members(connection: sa.Connection, dataset_id: str, seqs: Integers) -> None:
    own = logged_datasets.update().filter_by(dataset_id=dataset_id)
    connection.execute(own.values(members=_packed(seqs)))


def still_logged(connection: sa.Connection, model: str, seqs: Integers) -> Booleans:
    """Return, for each of these decisions, whether the log still holds it."""
    span = decisions.c.seq.between(int(seqs.min()), int(seqs.max()))
    query = sa.select(decisions.c.seq).where(decisions.c.model == model, span)
    logged = connection.scalars(query.execution_options(yield_per=_ROWS_AT_A_TIME))
    return np.isin(seqs, np.fromiter(logged, np.int64))


def outdated(connection: sa.Connection) -> list[str]:
    """Return the ids of the data sets that have a row of an erased decision, oldest first."""
    query = sa.select(logged_datasets).join_from(logged_datasets, datasets)
    by_model: defaultdict[str, dict[str, Integers]] = defaultdict(dict)
    for row in connection.execute(query.order_by(datasets.c.created_at)).all():
        by_model[row.model][row.dataset_id] = _unpacked(row.members)
    found = []
    for model, own in by_model.items():
        everyone = np.concatenate(list(own.values()))
        erased = everyone[~still_logged(connection, model, everyone)]
        found += [dataset_id for dataset_id, seqs in own.items() if np.isin(seqs, erased).any()]
    return found


def _packed(seqs: Integers) -> bytes:
    return zlib.compress(np.diff(seqs, prepend=0).astype("<i8").tobytes())


def _unpacked(members: bytes) -> Integers:
    return np.frombuffer(zlib.decompress(members), "<i8").cumsum()
