"""Erasure keeps a count in place of hashes, from which a reference could be guessed."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.drop_table("erased_keys")
    op.create_table(
        "erased_counts",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("decisions", sa.Integer, nullable=False),
    )
