"""What made a version, whether it is monotone, and the rules behind a decision's reasons."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("file_sha256", sa.Text))
    op.add_column("datasets", sa.Column("read_options", sa.JSON(none_as_null=True)))
    op.add_column("jobs", sa.Column("file_sha256", sa.Text))
    op.add_column("jobs", sa.Column("options", sa.JSON(none_as_null=True)))
    op.add_column(
        "versions", sa.Column("monotone", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column(
        "decisions", sa.Column("reasons_edition", sa.Integer, nullable=False, server_default="1")
    )
