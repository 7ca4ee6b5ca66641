"""The task that fits one algorithm of one job."""

from collections.abc import Iterable

import sqlalchemy as sa

from riskplane.app.common.tasks import Message, perform
from riskplane.app.db.engine import open_database
from riskplane.app.db.tables import jobs
from riskplane.app.jobs import runners
from riskplane.app.jobs.records import update_fit
from riskplane.app.registry.job_kinds import JOB_KINDS
from riskplane.models import artifact, training


def fit(database_url: str, job_id: str, algorithm: str, threads: int) -> Iterable[Message]:
    engine = open_database(database_url)
    with engine.connect() as connection:
        job = connection.execute(jobs.select().where(jobs.c.id == job_id)).one()
    run: runners.Runner = getattr(runners, JOB_KINDS[job.kind].runner)
    store_candidate(engine, job_id, job.data_hash, *run(engine, job, algorithm, threads))
    return ()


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


if __name__ == "__main__":
    perform(fit)
