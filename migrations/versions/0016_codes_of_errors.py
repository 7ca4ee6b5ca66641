"""A failure keeps its code and field, and a job marks which warnings are about one algorithm."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

_jobs = sa.table(
    "jobs", sa.column("id"), sa.column("warnings", sa.JSON), sa.column("fit_warnings", sa.JSON)
)
_fits = sa.table("fits", sa.column("job_id"), sa.column("algorithm"))


def upgrade() -> None:
    for table in ("jobs", "fits"):
        op.add_column(table, sa.Column("error_code", sa.Text))
        op.add_column(table, sa.Column("error_field", sa.Text))
    op.add_column("jobs", sa.Column("fit_warnings", sa.JSON(none_as_null=True)))
    connection = op.get_bind()
    for job in connection.execute(sa.select(_jobs.c.id, _jobs.c.warnings)).all():
        # Until now, only the way in which such a warning began marked it.
        names = connection.scalars(sa.select(_fits.c.algorithm).where(_fits.c.job_id == job.id))
        starts = tuple(name + end for name in names for end in (": ", " failed: "))
        own = [warning for warning in job.warnings if warning.startswith(starts)]
        connection.execute(_jobs.update().where(_jobs.c.id == job.id).values(fit_warnings=own))
