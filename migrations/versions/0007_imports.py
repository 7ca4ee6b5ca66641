"""A job may import a model, whose file waits with its fit."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("imported", sa.JSON(none_as_null=True)))
    op.add_column("fits", sa.Column("model_file", sa.LargeBinary))
