"""The task that fits one algorithm of one job."""

import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Conflict
from riskplane.app.common.tasks import Message, perform
from riskplane.app.datasets.store import load_table
from riskplane.app.db.engine import open_database
from riskplane.app.db.tables import Row, fits, jobs
from riskplane.app.jobs.records import update_fit
from riskplane.app.registry.versions import as_first_learned, get_spec, get_version, is_card_of
from riskplane.models import artifact, training
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.parsing.table import Arithmetic
from riskplane.models.report import VersionReport
from riskplane.models.specification import TrainingSpec


def fit(database_url: str, job_id: str, algorithm: str, threads: int) -> Iterable[Message]:
    engine = open_database(database_url)
    with engine.connect() as connection:
        job = connection.execute(jobs.select().where(jobs.c.id == job_id)).one()
    if job.imported is not None:
        store_candidate(engine, job_id, job.data_hash, *_imported(engine, job))
        return ()
    if job.recalibration is None:
        candidate = _trained(engine, job, algorithm, threads)
    else:
        candidate = _recalibrated(engine, job)
    store_candidate(engine, job_id, job.data_hash, candidate)
    return ()


def _trained(engine: sa.Engine, job: Row, algorithm: str, threads: int) -> training.Candidate:
    spec = TrainingSpec(**job.spec)
    with engine.connect() as connection:
        table = load_table(connection, job.dataset_id)
        if arithmetic := _inherited_arithmetic(connection, job):
            table = replace(table, arithmetic=arithmetic)
        rejects = load_table(connection, spec.rejects.dataset_id) if spec.rejects else None
        members = _members(connection, job.id) if algorithm == "blend" else []
        original = _original_card(connection, job) if algorithm == "scorecard" else None
    progress = _progress_reporter(engine, job.id, algorithm)
    return training.fit(table, spec, algorithm, progress, members, threads, rejects, original)


def _inherited_arithmetic(connection: sa.Connection, job: Row) -> Arithmetic | None:
    """A child with its parent's rows and formulas must put each row in the bin that it had."""
    if job.parent is None or not (formulas := job.spec.get("derived")):
        return None
    parent = get_version(connection, job.model, job.parent)
    inherited = formulas.items() <= get_spec(connection, parent).get("derived", {}).items()
    is_an_edit = inherited and parent.learned_from(job.dataset_id, job.data_hash)
    return parent.input_schema.arithmetic if is_an_edit else None


def _original_card(connection: sa.Connection, job: Row) -> TrainingSpec | None:
    """If the job edits a scorecard's bins, return the options of the card before any edit."""
    if job.parent is None or not job.spec.get("bins"):
        return None
    parent = get_version(connection, job.model, job.parent)
    if not is_card_of(parent, job.dataset_id, job.data_hash):
        return None
    return TrainingSpec(**get_spec(connection, as_first_learned(connection, parent)))


def _recalibrated(engine: sa.Engine, job: Row) -> training.Candidate:
    # Imported here, so that a fit does not wait for the decision engine to load.
    from riskplane.app.jobs.recalibration import RecalibrationOptions
    from riskplane.app.simulation.one_version import OneVersion

    options = RecalibrationOptions(**job.recalibration)
    past = OneVersion(engine, job.model, job.parent, options)
    matrix, defaulted, weight = map(np.concatenate, zip(*past.batches(), strict=True))
    weighting = past.rows.weighting
    newer = training.Newer(
        matrix,
        defaulted,
        past.groups(),
        past.source,
        past.warnings,
        weight if weighting else None,
        weighting,
    )
    return training.recalibrate(
        past.model, past.version.report, newer, keep_slope=options.keep_slope
    )


def _imported(engine: sa.Engine, job: Row) -> tuple[training.Candidate, bytes | None]:
    """An artifact comes with its own bytes, so that it keeps its SHA-256."""
    # Imported here, so that a fit does not wait for the readers to load.
    from riskplane.app.jobs.import_task import ImportOrders, match_file
    from riskplane.models.training.imported import evaluate_import

    orders = ImportOrders(**job.imported)
    with engine.connect() as connection:
        content = connection.scalar(sa.select(fits.c.model_file).filter_by(job_id=job.id))
    if content is None:
        raise Conflict("The job has ended.")
    matched = match_file(engine, job.dataset_id, content, orders)
    candidate = evaluate_import(matched, orders.file_sha256)
    return candidate, content if orders.format == "artifact" else None


def store_candidate(
    engine: sa.Engine,
    job_id: str,
    data_hash: str,
    candidate: training.Candidate,
    content: bytes | None = None,
) -> None:
    content = content or candidate.to_artifact(data_hash)
    update_fit(
        engine,
        job_id,
        candidate.report.algorithm,
        status="succeeded",
        progress=1,
        job_warnings=candidate.job_warnings,
        input_schema=candidate.model.schema.model_dump(mode="json"),
        report=candidate.report.model_dump(mode="json"),
        artifact=content,
        artifact_sha256=artifact.checksum(content),
        evidence=candidate.validation_set.to_bytes(),
        workings=candidate.out_of_fold,
    )


def _members(connection: sa.Connection, job_id: str) -> list[training.Candidate]:
    done = fits.select().where(fits.c.job_id == job_id, fits.c.status == "succeeded")
    return [_candidate(row) for row in connection.execute(done.order_by(fits.c.position))]


def _candidate(row: Row) -> training.Candidate:
    model = artifact.load(row.artifact, row.artifact_sha256)
    return training.Candidate(
        model=model,
        report=VersionReport(**row.report),
        validation_set=ValidationSet.from_bytes(row.evidence, model.output),
        job_warnings=row.job_warnings,
        out_of_fold=row.workings,
    )


def _progress_reporter(engine: sa.Engine, job_id: str, algorithm: str) -> Callable[[float], None]:
    reported_at = 0.0

    def report(progress: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at > 0.5:
            with contextlib.suppress(*DATABASE_DOWN):  # not worth losing the fit for
                update_fit(engine, job_id, algorithm, progress=float(progress))
            reported_at = time.monotonic()

    return report


if __name__ == "__main__":
    perform(fit)
