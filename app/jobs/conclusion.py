"""The end of a job: its fits become versions, all at once and exactly once."""

from contextlib import suppress

import sqlalchemy as sa

from riskplane.app import audit
from riskplane.app.common.errors import NotFound
from riskplane.app.datasets.store import lock_dataset
from riskplane.app.db.engine import insert_if_new
from riskplane.app.db.tables import Row, fits, jobs, models, now, versions
from riskplane.app.jobs.records import UNFINISHED, end_job, fail_job, failure
from riskplane.app.registry.job_kinds import JOB_KINDS
from riskplane.app.registry.policies import get_policy, store_policy
from riskplane.app.registry.promotion import history, make_live
from riskplane.app.registry.strategies import compile_ahead, strategy_mismatch
from riskplane.app.registry.versions import get_model, get_version, lock_model
from riskplane.models import training
from riskplane.models.fields.schema import InputSchema
from riskplane.models.policy import PointsScale, Policy
from riskplane.models.report import VersionReport
from riskplane.models.training.leaderboard import job_warnings
from riskplane.models.wording import listed

_LOST_ROWS = "Applicants were erased from its data after it was asked for. Ask for it again."


def conclude_job(engine: sa.Engine, job_id: str, *, change_control: bool = False) -> None:
    with engine.connect() as connection:
        own = fits.select().where(fits.c.job_id == job_id).order_by(fits.c.position)
        rows = connection.execute(own).all()
        # Read second: if the job is still unfinished, the rows above still held their results.
        job = connection.execute(jobs.select().where(jobs.c.id == job_id)).one()
    if job.status not in UNFINISHED:
        return
    fitted = [row for row in rows if row.status == "succeeded"]
    failures = [f"{row.algorithm} failed: {row.error}" for row in rows if row.status == "failed"]
    if not fitted:
        first = rows[0]
        fail_job(engine, job_id, failure(" ".join(failures), first.error_code, first.error_field))
        return
    if job.search and not job.search["found"]:
        with engine.begin() as connection:
            end_job(connection, job_id, "succeeded", warnings=[job.search["reason"]])
        return
    reports = [VersionReport(**row.report) for row in fitted]
    leaderboard = training.conclude(
        reports,
        [row.workings for row in fitted],
        job.spec.get("recommend", "monotone"),
        whole_points=bool(job.spec.get("whole_points")),
    )
    with engine.begin() as connection:
        if job.promote and leaderboard.recommended:
            [best] = [row for row in fitted if row.algorithm == leaderboard.recommended]
            _prepare_promotion(connection, job.model, best)
        if _read_erased_rows(connection, job):
            end_job(connection, job_id, "failed", **failure(_LOST_ROWS, "stale"))
            return
        if not end_job(connection, job_id, "succeeded"):
            return
        scale = reports[0].imported.scale if job.kind == "import" and reports[0].imported else None
        card = next((report.scorecard for report in reports if report.scorecard), None)
        own_scale = card.whole_points if card else None
        _create_model(connection, job.model, job.created_by, scale or own_scale)
        numbers = _store_versions(connection, job, fitted)
        recommended = numbers[leaderboard.recommended] if leaderboard.recommended else None
        table_warnings = [warning for row in fitted for warning in row.job_warnings]
        warnings = job_warnings(table_warnings, reports, leaderboard.recommended) + failures
        fit_warnings = [warning for warning in warnings if warning not in table_warnings]
        warnings += _scale_warnings(connection, job.model, scale)
        if card:
            warnings += card.scale_warnings(get_policy(connection, job.model).policy.scale)
        if job.promote:
            warnings += _promote(connection, job, recommended, leaderboard.why, change_control)
        connection.execute(
            jobs.update()
            .where(jobs.c.id == job_id)
            .values(
                warnings=list(dict.fromkeys(warnings)),
                fit_warnings=fit_warnings,
                recommended_version=recommended,
                leaderboard=leaderboard.model_dump(mode="json"),
            )
        )


def _prepare_promotion(connection: sa.Connection, name: str, fit: Row) -> None:
    """Compile the strategy for the new version now, before the first write takes the lock."""
    with suppress(NotFound):  # The job may be the model's first.
        policy = get_policy(connection, name).policy
        schema, report = InputSchema(**fit.input_schema), VersionReport(**fit.report)
        compile_ahead(connection, schema, report, policy)


def _read_erased_rows(connection: sa.Connection, job: Row) -> bool:
    """Return whether the job may have learned from someone who has been erased since.

    The data sets stay locked, so that a later erasure finds this job's versions.
    """
    if JOB_KINDS[job.kind].adjusts_parent:
        own, source = None, job.kind_options
    else:
        own, source = job.dataset_id, job.spec.get("rejects")
    read = sorted(filter(None, (own, source and source.get("dataset_id"))))
    hashes = {dataset_id: lock_dataset(connection, dataset_id) for dataset_id in read}
    # A recalibration carries its parent's hash, which says nothing of the rows that it read.
    asked_for = job.data_hash if own else None
    return any(
        event.details["dataset_id"] in hashes
        and (event.at > job.created_at or event.details["previous_data_hash"] == asked_for)
        for event in audit.events(connection, actions=["erase_rows"])
    )


def _scale_warnings(connection: sa.Connection, name: str, scale: PointsScale | None) -> list[str]:
    if scale is None or scale == (own := get_policy(connection, name).policy.scale):
        return []
    return [
        f"The incumbent's scale is {scale.in_words}. The policy's is "
        f"{own.in_words}. So this version gives the incumbent's PDs, but other scores, "
        "until the policy's scale is changed."
    ]


def _promote(
    connection: sa.Connection, job: Row, number: int | None, why: str, change_control: bool
) -> list[str]:
    """Promote the recommended version if nothing holds it back, and return the warnings."""
    if number is None:
        return [f"Nothing was promoted. {why}"]
    # A job may have been queued before change control was turned on.
    needs_two = f"change control is on, so propose version {number} if it is still wanted."
    if cause := needs_two if change_control else _why_held_back(connection, job, number):
        # Readers take a succeeded job's `promote` to mean that its version went live.
        connection.execute(jobs.update().where(jobs.c.id == job.id).values(promote=False))
        return [f"Nothing was promoted: {cause}"]
    # A job's warnings are kept for good, and a reminder would outlast what it asks for.
    return make_live(connection, job.model, number, job.created_by, why, job_id=job.id).risks


def _why_held_back(connection: sa.Connection, job: Row, number: int) -> str | None:
    """Return a cause not to promote that was unknown when `promote` was asked for, if any."""
    version = get_version(connection, job.model, number)
    report = version.report
    if cause := strategy_mismatch(connection, version, get_policy(connection, job.model).policy):
        return cause
    if_wanted = f"Promote version {number} if it is still wanted."
    if report.imported and (risks := report.imported.promotion_warnings):
        return f"version {number} {risks[0]} {if_wanted}"
    if leaks := report.leaking_fields:
        return (
            f"{listed(leaks)} may give the outcome away. Set aside whatever is not known when an "
            f"applicant is scored, and train again. If all of it is known then, promote version "
            f"{number} yourself; a job that names those columns under `roles` is not held back."
        )
    # A person's change of the live version since the job was submitted wins.
    for move in reversed(history(connection, job.model)):
        if move.job_id is None and move.at > job.created_at:
            did = "rolled back to" if move.action == "rollback" else "promoted"
            cause = f"{move.actor!r} {did} version {move.version} after this job was asked for."
            return f"{cause} {if_wanted}"
    live = get_model(connection, job.model).live_version
    if report.no_signal and live is not None:
        return (
            f"version {number} may be no better than chance, so version {live} stays live. "
            f"{if_wanted}"
        )
    return None


def _store_versions(connection: sa.Connection, job: Row, fitted: list[Row]) -> dict[str, int]:
    """Store the fits as versions, and return each algorithm's version number."""
    lock_model(connection, job.model)
    latest = sa.select(sa.func.max(versions.c.version)).where(versions.c.model == job.model)
    numbers = {}
    for number, row in enumerate(fitted, (connection.scalar(latest) or 0) + 1):
        numbers[row.algorithm] = number
        connection.execute(
            versions.insert().values(
                **{name: value for name, value in row._asdict().items() if name in versions.c},
                model=job.model,
                version=number,
                created_by=job.created_by,
                monotone=row.report.get("monotone", False),
                metrics=row.report["metrics"],
                definition=row.report.get("definition"),
            )
        )
    return numbers


def _create_model(
    connection: sa.Connection, name: str, actor: str, scale: PointsScale | None
) -> None:
    """Create the model if it is new. An import or a card of whole points gives it its scale."""
    created = connection.scalar(
        insert_if_new(connection, models)
        .values(name=name, policy_version=1, created_at=now(), created_by=actor)
        .returning(models.c.name)
    )
    if created:
        store_policy(connection, name, 1, Policy(scale=scale or PointsScale()), actor)
