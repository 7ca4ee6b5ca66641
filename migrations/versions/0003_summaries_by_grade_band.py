"""Summaries keep a grade's PD band, and rank a rating by its served risk. They are built anew."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("UPDATE monitoring_turn SET taken = taken + 1")
    op.execute("DELETE FROM monitoring_summaries")
    # A worker of the last release that still runs must fail, and not add figures of the old kind.
    op.alter_column("monitoring_summaries", "details", new_column_name="breakdown")
    op.execute("UPDATE decisions SET summarised = FALSE WHERE summarised")
