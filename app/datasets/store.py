"""Storing, loading and erasing data sets."""

import hashlib
import time
import uuid
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, JsonValue, computed_field

from riskplane.app import audit
from riskplane.app.common.errors import Conflict, NotFound
from riskplane.app.common.limits import Limits
from riskplane.app.db.locks import give_way
from riskplane.app.db.scrubbing import schedule_scrub, scrub
from riskplane.app.db.tables import Row, dataset_pieces, datasets, jobs, now
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import Profile, ProfiledTable, read_table
from riskplane.models.definition import SampleOrigin
from riskplane.models.parsing.spelling import Spelling
from riskplane.models.parsing.table import UNREAD, ReadingNotes, SampleCounts, Table

Source = Literal["upload", "log", "sample", "join", "query"]

_PIECE_BYTES = 2 * 2**20
_SMALL_CELLS = 500_000
_ROWS_THAT_A_COLUMN_COSTS = 3_000


class SourceQuery(BaseModel):
    source: str
    sql: str


class Dataset(Profile):
    id: str
    name: str | None
    data_hash: str = Field(description="The SHA-256 of the table as it is stored.")
    file_sha256: str | None = Field(
        description="The SHA-256 of the uploaded file. Null if the data set was never a file, "
        "or an early release stored it."
    )
    read_options: dict[str, JsonValue] | None = Field(
        description="The reading options that were given. Null if an early release stored it."
    )
    source: Source = Field(description="How it was made.")
    sample: SampleOrigin | None = Field(description="How a loan history labelled it, if one did.")
    query: SourceQuery | None = Field(description="The query that made it, if one did.")
    created_at: datetime
    created_by: str

    @computed_field(description="Of a sample, what became of each application.")  # type: ignore[prop-decorator]
    @property
    def counts(self) -> SampleCounts | None:
        return self.sample.counts if self.sample else None

    @property
    def is_of_the_log(self) -> bool:
        return self.source == "log"

    @property
    def is_small(self) -> bool:
        """Whether reading all of it takes less time than starting a process would."""
        return len(self.columns) * (self.rows + _ROWS_THAT_A_COLUMN_COSTS) <= _SMALL_CELLS


@dataclass(frozen=True)
class StoredTable:
    """A table in the form in which the database keeps it."""

    profiled: ProfiledTable
    content: memoryview
    data_hash: str

    @classmethod
    def of(cls, profiled: ProfiledTable) -> Self:
        content = profiled.table.to_parquet()
        return cls(profiled, content, hashlib.sha256(content).hexdigest())

    def pieces(self, dataset_id: str) -> Iterator[dict[str, Any]]:
        """Yield the table's rows of `dataset_pieces`."""
        for position, start in enumerate(range(0, len(self.content), _PIECE_BYTES)):
            piece = bytes(self.content[start : start + _PIECE_BYTES])
            yield {"dataset_id": dataset_id, "position": position, "content": piece}

    def description(self) -> dict[str, Any]:
        """Return the columns of `datasets` that follow from the rows."""
        profile, spellings = self.profiled.profile, self.profiled.table.spellings
        return {
            "rows": profile.rows,
            "data_hash": self.data_hash,
            "profile": profile.model_dump(mode="json"),
            "spellings": {key: value.model_dump(mode="json") for key, value in spellings.items()},
        }


def store_file(
    engine: sa.Engine,
    path: Path,
    options: ReadOptions,
    limits: Limits,
    name: str | None,
    actor: str,
) -> Dataset:
    return store_dataset(engine, read_table(path, options, limits), name, actor)


def store_dataset(
    engine: sa.Engine,
    profiled: ProfiledTable,
    name: str | None,
    actor: str,
    source: Source = "upload",
    sample: SampleOrigin | None = None,
    query: SourceQuery | None = None,
) -> Dataset:
    row = write_pieces(engine, profiled, name, actor, source)
    row["sample"] = sample and sample.model_dump(mode="json")
    row["query"] = query and query.model_dump()
    with engine.begin() as connection:
        connection.execute(datasets.insert().values(row))
        audit.record(connection, actor, source, dataset_id=row["id"], name=name)
        return get_dataset(connection, row["id"])


def write_pieces(
    engine: sa.Engine, profiled: ProfiledTable, name: str | None, actor: str, source: Source
) -> dict[str, Any]:
    """Store the table's bytes, and return the row of `datasets` that makes them a data set."""
    dataset_id, stored = uuid.uuid4().hex, StoredTable.of(profiled)
    for piece in stored.pieces(dataset_id):
        started = time.monotonic()
        with engine.begin() as connection:
            connection.execute(dataset_pieces.insert().values(piece))
        if engine.dialect.name == "sqlite":
            give_way(started)
    return stored.description() | {
        "id": dataset_id,
        "name": name,
        "file_sha256": profiled.file_sha256,
        "read_options": profiled.options.model_dump(mode="json", exclude_defaults=True),
        "source": source,
        "created_by": actor,
    }


def lock_dataset(connection: sa.Connection, dataset_id: str) -> str | None:
    """Lock a data set until this transaction ends. Return its hash, or None if it is gone."""
    unchanged = datasets.update().filter_by(id=dataset_id).values(rows=datasets.c.rows)
    return connection.scalar(unchanged.returning(datasets.c.data_hash))


def replace_table(connection: sa.Connection, dataset_id: str, stored: StoredTable) -> None:
    connection.execute(datasets.update().filter_by(id=dataset_id).values(stored.description()))
    connection.execute(dataset_pieces.delete().filter_by(dataset_id=dataset_id))
    for piece in stored.pieces(dataset_id):
        connection.execute(dataset_pieces.insert().values(piece))
    schedule_scrub(connection)


def delete_dataset(connection: sa.Connection, dataset_id: str) -> None:
    schedule_scrub(connection)
    connection.execute(datasets.delete().filter_by(id=dataset_id))
    connection.execute(dataset_pieces.delete().filter_by(dataset_id=dataset_id))


def get_dataset(connection: sa.Connection, dataset_id: str) -> Dataset:
    return _describe(_find(connection, dataset_id))


def find_dataset(connection: sa.Connection, dataset_id: str) -> Dataset | None:
    try:
        return get_dataset(connection, dataset_id)
    except NotFound:
        return None


def list_datasets(connection: sa.Connection, limit: int = 100) -> list[Dataset]:
    """Return the newest data sets first."""
    rows = connection.execute(datasets.select().order_by(datasets.c.created_at.desc()).limit(limit))
    return [_describe(row) for row in rows]


def load_table(
    connection: sa.Connection, dataset_id: str, only: Collection[str] | None = None
) -> Table:
    """Load a data set. With `only`, the frame has just those columns, but the kinds cover all."""
    row = _find(connection, dataset_id)
    kinds = {column["name"]: column["kind"] for column in row.profile["columns"]}
    # By position, because polars reads a name such as `^x$` or `*` as a pattern.
    wanted = [index for index, name in enumerate(kinds) if only is None or name in only]
    pieces = sa.select(dataset_pieces.c.content).filter_by(dataset_id=dataset_id)
    pieces = pieces.order_by(dataset_pieces.c.position)
    content = b"".join(connection.scalars(pieces) if wanted else ())
    if wanted and hashlib.sha256(content).hexdigest() != row.data_hash:
        if _find(connection, dataset_id).data_hash != row.data_hash:  # An erasure changed it.
            return load_table(connection, dataset_id, only)
        raise Conflict(
            f"Data set {dataset_id!r} fails its checksum. Upload the file again.", code="damaged"
        )
    frame = pl.read_parquet(content, columns=wanted) if wanted else pl.DataFrame()
    spellings = {name: Spelling(**spelling) for name, spelling in row.spellings.items()}
    # A data set of the first release has none stored.
    notes = {c["name"]: ReadingNotes(**c.get("doubts", {})) for c in row.profile["columns"]}
    unread = {
        name.removeprefix(UNREAD): pl.read_parquet(content, columns=[index]).to_series()
        for index, name in enumerate(pl.read_parquet_schema(content) if wanted else ())
        if index >= len(kinds) and name.removeprefix(UNREAD) in frame.columns
    }
    table = Table(frame, kinds, spellings, notes, unread=unread)
    return SampleOrigin(**row.sample).marked(table) if row.sample else table


def erase_dataset(
    engine: sa.Engine, dataset_id: str, actor: str, reason: str | None = None
) -> bool:
    """Erase a data set. Versions trained on it hold only its hash, so they go on working."""
    with engine.begin() as connection:
        _find(connection, dataset_id)
        delete_dataset(connection, dataset_id)
        using = sa.select(jobs.c.id).where(
            jobs.c.dataset_id == dataset_id, jobs.c.finished_at.is_(None)
        )
        if job_id := connection.scalar(using):
            raise Conflict(f"Job {job_id} is using this data set. Wait for it, or cancel it.")
        audit.record(connection, actor, "erase_dataset", reason=reason, dataset_id=dataset_id)
    return scrub(engine)


def sweep_interrupted_uploads(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        abandoned = dataset_pieces.delete().where(
            dataset_pieces.c.created_at < now() - timedelta(hours=1),
            dataset_pieces.c.dataset_id.not_in(sa.select(datasets.c.id)),
        )
        if connection.execute(abandoned).rowcount:
            schedule_scrub(connection)


def _find(connection: sa.Connection, dataset_id: str) -> Row:
    row = connection.execute(datasets.select().where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise NotFound(
            f"There is no data set with the `dataset_id` {dataset_id!r}.", field="dataset_id"
        )
    return row


def _describe(row: Row) -> Dataset:
    return Dataset(**row._asdict() | row.profile)
