"""A data set says how it was made, and a sample keeps its definition of default and its counts."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("source", sa.Text, nullable=False, server_default="upload"))
    op.add_column("datasets", sa.Column("sample", sa.JSON(none_as_null=True)))
    op.execute(
        "UPDATE datasets SET source = 'log' WHERE file_sha256 IS NULL AND read_options IS NOT NULL"
    )
