"""Submitting a job that fits a version's PDs to newer outcomes."""

import sqlalchemy as sa
from pydantic import Field

from riskplane.app.auth.roles import Caller
from riskplane.app.common.request_values import Note
from riskplane.app.db.tables import jobs
from riskplane.app.jobs.records import Job
from riskplane.app.jobs.submission import enqueue
from riskplane.app.registry.versions import get_version
from riskplane.app.settings import Settings
from riskplane.app.simulation.one_version import check_source
from riskplane.app.simulation.schemas import WhichRows


class RecalibrationOptions(WhichRows):
    keep_slope: bool | None = Field(
        None,
        description="Move only the level, and keep the points as they are. Omitted: the slope "
        "is kept if the outcomes are too few to show another, if the version learned from them, "
        "or if the card has whole points.",
    )
    reason: Note | None = Field(None, description="Why you do this. The audit trail keeps it.")


def submit_recalibration(
    engine: sa.Engine,
    settings: Settings,
    name: str,
    number: int,
    options: RecalibrationOptions,
    caller: Caller,
) -> Job:
    """The job keeps the parent's data set and options, since the model learned from those."""
    with engine.connect() as connection:
        version = get_version(connection, name, number)
        version.require_pd("there is none to recalibrate")
        check_source(connection, version, options, settings.max_rows)
        made_by = jobs.c["model", "dataset_id", "data_hash", "file_sha256", "spec", "options"]
        parents = connection.execute(sa.select(*made_by).filter_by(id=version.job_id)).one()
    return enqueue(
        engine,
        "recalibration",
        [version.algorithm],
        caller,
        {"reason": options.reason, "version": number},
        **parents._asdict(),
        parent=number,
        kind_options=options.model_dump(mode="json", exclude_unset=True, exclude={"reason"}),
        promote=False,
    )
