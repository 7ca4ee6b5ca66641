"""Taking erased decisions out of the data sets that were made of the log.

A row goes when its decision is no longer logged, whoever erased it and whenever. So a run also
finishes what an interrupted erasure, or an earlier release, left behind.
"""

from collections.abc import Collection

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.common.errors import Conflict, NotFound, Unavailable
from riskplane.app.datasets import members, store
from riskplane.app.db.scrubbing import scrub
from riskplane.app.db.tables import jobs, versions
from riskplane.app.ingest.upload import ProfiledTable, only_rows
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.arrays import Booleans
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.outputs import DEFAULT


class ChangedDataset(BaseModel):
    id: str
    name: str | None
    rows: int = Field(description="How many are left. A data set with none is erased.")


def erase_copies(engine: sa.Engine, actor: str) -> list[ChangedDataset]:
    """Remove the rows of every erased decision, and return the data sets that had any."""
    with engine.connect() as connection:
        found = [store.find_dataset(connection, one) for one in members.outdated(connection)]
    changed = []
    for dataset in filter(None, found):
        if dataset.is_small:
            rows = _erase_rows(engine, dataset.id, actor)
        else:
            failure = f"Erased decisions are still in data set {dataset.id}, so ask again"
            rows = call_in_child(
                _erase_rows, engine, dataset.id, actor, failure=Unavailable(failure)
            )
        changed.append(ChangedDataset(id=dataset.id, name=dataset.name, rows=rows))
    store.sweep_interrupted_uploads(engine)
    return changed


def finish_erasures(engine: sa.Engine) -> None:
    """Do what an interrupted erasure left undone."""
    erase_copies(engine, "worker")
    scrub(engine)


def _erase_rows(engine: sa.Engine, dataset_id: str, actor: str) -> int:
    """Return how many rows are left.

    The new table is prepared without a lock, since scoring needs SQLite's. If another erasure
    stores its own table first, this one starts again from that.
    """
    while True:
        with engine.connect() as connection:
            try:
                dataset = store.get_dataset(connection, dataset_id)
                model, seqs = members.members_of(connection, dataset_id)
            except NotFound:
                return 0
            kept = members.still_logged(connection, model, seqs)
            if kept.all():
                return len(seqs)
            rest = _rest_of(connection, dataset, kept)
        stored = store.StoredTable.of(rest) if rest else None
        with engine.begin() as connection:
            if store.lock_dataset(connection, dataset_id) != dataset.data_hash:
                continue
            if stored is None:
                store.delete_dataset(connection, dataset_id)
            else:
                store.replace_table(connection, dataset_id, stored)
                members.set_members(connection, dataset_id, seqs[kept])
                _renumber_validation_rows(connection, dataset_id, kept)
            quoting = {text for column in dataset.columns for text in column.doubts.warnings}
            _drop_job_warnings(connection, quoting)
            left = rest.profile.rows if rest else 0
            audit.record(
                connection,
                actor,
                "erase_rows",
                model=model,
                dataset_id=dataset_id,
                rows=dataset.rows - left,
                previous_data_hash=dataset.data_hash,
                data_hash=stored and stored.data_hash,
            )
            return left


def _rest_of(
    connection: sa.Connection, dataset: store.Dataset, kept: Booleans
) -> ProfiledTable | None:
    """Return None if no row can stay: all are erased, or we cannot tell which row is whose."""
    try:
        table = store.load_table(connection, dataset.id)
    except (Conflict, NotFound):
        return None
    if not kept.any() or table.frame.height != len(kept):
        return None
    return only_rows(table, dataset.warnings, kept)


def _renumber_validation_rows(connection: sa.Connection, dataset_id: str, kept: Booleans) -> None:
    """Keep the versions' validation rows pointing at the same applicants."""
    query = sa.select(*versions.c["model", "version", "evidence"]).join_from(versions, jobs)
    for row in connection.execute(query.where(jobs.c.dataset_id == dataset_id)).all():
        # The stored rows do not depend on the output, and the version's own may be damaged.
        renumbered = ValidationSet.from_bytes(row.evidence, DEFAULT).renumbered(kept)
        version = versions.update().filter_by(model=row.model, version=row.version)
        connection.execute(version.values(evidence=renumbered.to_bytes()))


def _drop_job_warnings(connection: sa.Connection, quoting: Collection[str]) -> None:
    """A job repeats its data set's warnings, and those quote cells."""
    if not quoting:
        return
    for job in connection.execute(sa.select(jobs.c.id, jobs.c.warnings)).all():
        if (others := [text for text in job.warnings if text not in quoting]) != job.warnings:
            connection.execute(jobs.update().filter_by(id=job.id).values(warnings=others))
