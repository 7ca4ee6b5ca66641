"""A job stores its kind, and one column holds the options that only its kind takes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

jobs = sa.table(
    "jobs",
    *map(sa.column, ("id", "model", "dataset_id", "data_hash", "parent")),
    *map(sa.column, ("kind", "kind_options", "imported")),
    sa.column("spec", sa.JSON),
)
versions = sa.table(
    "versions", *map(sa.column, ("model", "version", "job_id")), sa.column("report", sa.JSON)
)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("kind", sa.Text, nullable=False, server_default="training"))
    op.alter_column("jobs", "recalibration", new_column_name="kind_options")
    op.execute(jobs.update().where(jobs.c.kind_options.is_not(None)).values(kind="recalibration"))
    imports = jobs.update().where(jobs.c.imported.is_not(None))
    op.execute(imports.values(kind="import", kind_options=jobs.c.imported))
    op.drop_column("jobs", "imported")

    children = jobs.c.kind == "training", jobs.c.parent.is_not(None)
    query = sa.select(*jobs.c["id", "model", "dataset_id", "data_hash", "parent", "spec"])
    for job in op.get_bind().execute(query.where(*children)).all():
        if job.spec.get("bins") and _parent_is_a_card_of_its_data(job):
            op.execute(jobs.update().filter_by(id=job.id).values(kind="bin_edit"))


def _parent_is_a_card_of_its_data(job: Any) -> bool:
    report = op.get_bind().scalar(
        sa.select(versions.c.report)
        .join_from(versions, jobs, versions.c.job_id == jobs.c.id)
        .where(versions.c.model == job.model, versions.c.version == job.parent)
        .where(sa.or_(jobs.c.dataset_id == job.dataset_id, jobs.c.data_hash == job.data_hash))
    )
    return bool(report and (report.get("scorecard") or {}).get("statistics"))
