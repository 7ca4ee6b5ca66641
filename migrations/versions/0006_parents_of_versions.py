"""A job may start from an earlier version: its edited bins, or its recalibration."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("parent", sa.Integer))
    op.add_column("jobs", sa.Column("recalibration", sa.JSON(none_as_null=True)))
