"""The end of a job: its fits become versions, all at once and exactly once."""

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from riskplane.app.db.tables import Row, fits, jobs, models, now, versions
from riskplane.app.jobs.records import UNFINISHED, claim_ending, close_fits, fail_job
from riskplane.app.registry.policies import store_policy
from riskplane.app.registry.promotion import history, promote
from riskplane.app.registry.versions import lock_model
from riskplane.models import training
from riskplane.models.policy import Policy
from riskplane.models.report import VersionReport


def conclude_job(engine: sa.Engine, job_id: str) -> None:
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
        fail_job(engine, job_id, " ".join(failures))
        return
    leaderboard = training.conclude(
        [VersionReport(**row.report) for row in fitted], [row.workings for row in fitted]
    )
    with engine.begin() as connection:
        if not claim_ending(connection, job_id, "succeeded"):
            return
        numbers = _store_versions(connection, job, fitted)
        recommended = numbers[leaderboard.recommended] if leaderboard.recommended else None
        warnings = _warnings(fitted) + failures
        if job.promote:
            warnings += _promote(connection, job, recommended, leaderboard.why)
        connection.execute(
            jobs.update()
            .where(jobs.c.id == job_id)
            .values(
                warnings=warnings,
                recommended_version=recommended,
                leaderboard=leaderboard.model_dump(mode="json"),
            )
        )
        close_fits(connection, job_id)


def _promote(connection: sa.Connection, job: Row, number: int | None, why: str) -> list[str]:
    """Returns the warnings. A roll back made since the job was asked for is the later word."""
    if number is None:
        return [f"Nothing was promoted. {why}"]
    for move in reversed(history(connection, job.model)):
        if move.action == "rollback" and move.at > job.created_at:
            # Readers take a succeeded job's `promote` to mean that its version went live.
            connection.execute(jobs.update().where(jobs.c.id == job.id).values(promote=False))
            return [
                f"Nothing was promoted: {move.actor!r} rolled back to version {move.version} "
                f"after this job was asked for. Promote version {number} if it is still wanted."
            ]
    return promote(connection, job.model, number, job.created_by, why).warnings


def _warnings(fitted: list[Row]) -> list[str]:
    shared = dict.fromkeys(warning for row in fitted for warning in row.job_warnings)
    own = [
        f"{row.algorithm}: {warning}"
        for row in fitted
        for warning in row.report["warnings"]
        if warning not in shared
    ]
    return [*shared, *own]


def _store_versions(connection: sa.Connection, job: Row, fitted: list[Row]) -> dict[str, int]:
    """Returns each algorithm's version number."""
    _create_model(connection, job.model, job.created_by)
    lock_model(connection, job.model)
    latest = sa.select(sa.func.max(versions.c.version)).where(versions.c.model == job.model)
    numbers = {}
    for number, row in enumerate(fitted, (connection.scalar(latest) or 0) + 1):
        numbers[row.algorithm] = number
        connection.execute(
            versions.insert().values(
                model=job.model,
                version=number,
                job_id=job.id,
                algorithm=row.algorithm,
                created_by=job.created_by,
                metrics=row.report["metrics"],
                input_schema=row.input_schema,
                report=row.report,
                artifact_sha256=row.artifact_sha256,
                artifact=row.artifact,
                evidence=row.evidence,
            )
        )
    return numbers


def _create_model(connection: sa.Connection, name: str, actor: str) -> None:
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    created = connection.scalar(
        insert(models)
        .values(name=name, policy_version=1, created_at=now(), created_by=actor)
        .on_conflict_do_nothing()
        .returning(models.c.name)
    )
    if created:
        store_policy(connection, name, 1, Policy(), actor)
