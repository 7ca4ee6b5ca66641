"""A version may have a definition of default, and a data set of the log has its window."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("versions", sa.Column("definition", sa.JSON))
    op.add_column("logged_datasets", sa.Column("window_months", sa.Integer))
