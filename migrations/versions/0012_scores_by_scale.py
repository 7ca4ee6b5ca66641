"""Monitoring keeps points scales apart, and cohorts keep apart the bands of a grade's name."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    # All of this is worked out again from the log.
    op.execute("UPDATE monitoring_turn SET taken = taken + 1")
    op.execute("DELETE FROM monitoring_summaries")
    op.execute("DELETE FROM monitoring_groups")
    op.execute("UPDATE decisions SET summarised = FALSE WHERE summarised")
    op.execute("UPDATE monitoring_cohorts SET counts = NULL, recount_after = 0")
