"""A version may have a definition of default. Earlier ones have only the analyst's notes on it."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("versions", sa.Column("definition", sa.JSON))
