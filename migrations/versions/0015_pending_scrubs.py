"""An erasure is recorded until its copies are gone from SQLite's files."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table("pending_scrubs", sa.Column("seq", serial, primary_key=True))
    if op.get_bind().dialect.name == "sqlite":  # Earlier erasures may have left copies.
        op.execute(
            "INSERT INTO pending_scrubs SELECT seq FROM audit_events "
            "WHERE action IN ('erase_applicant', 'erase_dataset', 'purge') LIMIT 1"
        )
