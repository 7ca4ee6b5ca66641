"""What each kind of job does to make a version. `JOB_KINDS` names these functions.

A runner imports what only it needs when it is called, so that the others start sooner.
"""

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Conflict
from riskplane.app.datasets.members import labelling_definition
from riskplane.app.datasets.store import get_dataset, load_table
from riskplane.app.db.tables import Row, fits
from riskplane.app.jobs.records import update_fit
from riskplane.app.registry.policies import definition_in_force
from riskplane.app.registry.versions import as_first_learned, as_trained, get_version
from riskplane.models import artifact, training
from riskplane.models.definition import as_recalibrated, over_window, stated
from riskplane.models.evaluation.alternatives import AlternativeSearch
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.parsing.table import Arithmetic, Table
from riskplane.models.report import VersionReport
from riskplane.models.specification import TrainingSpec


class Result(NamedTuple):
    candidate: training.Candidate | None
    """None if a search found nothing."""
    artifact: bytes | None = None
    """The bytes of an imported artifact, which are kept so that its SHA-256 stays the same."""
    search: AlternativeSearch | None = None


Runner = Callable[[sa.Engine, Row, str, int], Result]
"""It takes the database, the row of `jobs`, the algorithm and the number of threads."""


def train(
    engine: sa.Engine,
    job: Row,
    algorithm: str,
    threads: int,
    unedited_card: TrainingSpec | None = None,
) -> Result:
    spec = TrainingSpec(**job.spec)
    with engine.connect() as connection:
        table, rejects = _tables(connection, job, spec)
        members = _members(connection, job.id) if algorithm == "blend" else []
    progress = _progress_reporter(engine, job.id, algorithm)
    return Result(
        training.fit(table, spec, algorithm, progress, members, threads, rejects, unedited_card)
    )


def edit_bins(engine: sa.Engine, job: Row, algorithm: str, threads: int) -> Result:
    """Train with the stated bins. The scorecard is also given its options from before any edit."""
    if algorithm != "scorecard":
        return train(engine, job, algorithm, threads)
    with engine.connect() as connection:
        first = as_first_learned(connection, get_version(connection, job.model, job.parent))
        unedited_card = TrainingSpec(**first.spec)
    return train(engine, job, algorithm, threads, unedited_card)


def recalibrate(engine: sa.Engine, job: Row, *_: object) -> Result:
    from riskplane.app.jobs.recalibration import RecalibrationOptions
    from riskplane.app.simulation.fitted_rows import rows_learned_from
    from riskplane.app.simulation.one_version import as_read_by_version

    options = RecalibrationOptions(**job.kind_options)
    past = as_read_by_version(engine, job.model, job.parent, options)
    matrix, defaulted, weight = map(np.concatenate, zip(*past.matrices(), strict=True))
    weights = weight if past.weighting else None
    with engine.connect() as connection:
        learned_from = rows_learned_from(connection, past.version, options)
    newer = training.RecentApplicants(
        matrix,
        defaulted,
        past.groups(),
        past.source,
        past.warnings,
        weights,
        past.weighting,
        past.lifetimes(),
        past.probabilities(),
        learned_from,
    )
    # The new PDs are fitted to these outcomes, so they have the definition that labelled them.
    with engine.connect() as connection:
        if options.dataset_id:
            target = options.target or past.version.spec.get("target", "")
            dataset = get_dataset(connection, options.dataset_id)
            lifetime = newer.lifetimes[0] if newer.lifetimes else None
            labelled = labelling_definition(connection, dataset, target, lifetime)
        else:
            labelled = stated(*definition_in_force(connection, job.model))
    definition = as_recalibrated(past.version.definition, labelled)
    model, curves = past.model, past.model.curves
    if newer.lifetimes:
        definition = over_window(definition, newer.lifetimes[0].window_months)
    elif curves and definition and definition.window_months != curves.window_months:
        model = model.with_curves(None)
        newer.warnings.append("It has no curves, since its parent's are for another window.")
    report = past.version.report.model_copy(update={"definition": definition})
    return Result(training.recalibrate(model, report, newer, keep_slope=options.keep_slope))


def search_for_alternative(engine: sa.Engine, job: Row, algorithm: str, threads: int) -> Result:
    from riskplane.app.jobs.alternatives import AlternativeOptions
    from riskplane.models.training import alternatives

    spec, asked = TrainingSpec(**job.spec), AlternativeOptions(**job.kind_options)
    with engine.connect() as connection:
        table, rejects = _tables(connection, job, spec)
        trained = as_trained(connection, get_version(connection, job.model, job.parent))
        first = as_first_learned(connection, trained)
    parent = alternatives.Parent(
        job.parent,
        trained.report,
        spec,
        original=TrainingSpec(**first.spec) if trained.kind == "bin_edit" else None,
        was_recalibrated=trained.version != job.parent,
    )
    goal = alternatives.Goal(asked.groups, job.kind_options["approval_rate"], asked.max_auc_loss)
    progress = _progress_reporter(engine, job.id, algorithm)
    found = alternatives.search_for_alternative(table, parent, goal, progress, threads, rejects)
    return Result(found.alternative, search=found.record)


def import_model(engine: sa.Engine, job: Row, *_: object) -> Result:
    from riskplane.app.jobs.import_task import ImportOrders, match_file
    from riskplane.models.training.imported import evaluate_import

    orders = ImportOrders(**job.kind_options)
    with engine.connect() as connection:
        content = connection.scalar(sa.select(fits.c.model_file).filter_by(job_id=job.id))
    if content is None:
        raise Conflict("The job has ended.")
    matched = match_file(engine, job.dataset_id, content, orders)
    candidate = evaluate_import(matched, orders.file_sha256)
    return Result(candidate, content if orders.format == "artifact" else None)


def _tables(connection: sa.Connection, job: Row, spec: TrainingSpec) -> tuple[Table, Table | None]:
    """Return the job's table, and that of its rejected applicants."""
    table = load_table(connection, job.dataset_id)
    if arithmetic := _inherited_arithmetic(connection, job):
        table = replace(table, arithmetic=arithmetic)
    return table, load_table(connection, spec.rejects.dataset_id) if spec.rejects else None


def _inherited_arithmetic(connection: sa.Connection, job: Row) -> Arithmetic | None:
    """A child with its parent's rows and formulas must put each row in the bin that it had."""
    if job.parent is None or not (formulas := job.spec.get("derived")):
        return None
    parent = get_version(connection, job.model, job.parent)
    inherited = formulas.items() <= parent.spec.get("derived", {}).items()
    has_same_values = inherited and parent.learned_from(job.dataset_id, job.data_hash)
    return parent.input_schema.arithmetic if has_same_values else None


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
    reported_at = time.monotonic()

    def report(progress: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at > 0.5:
            with contextlib.suppress(*DATABASE_DOWN):  # not worth losing the fit for
                update_fit(engine, job_id, algorithm, progress=float(progress))
            reported_at = time.monotonic()

    return report
