"""A person's review of a decision, and changes of policy that wait for approval."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("decisions", sa.Column("reviewed_decision", sa.Text))
    op.add_column("decisions", sa.Column("review", sa.Text))
    waiting = sa.text("decision = 'refer' AND reviewed_decision IS NULL")
    op.create_index(
        "decisions_awaiting_review",
        "decisions",
        ["seq", "model"],
        sqlite_where=waiting,
        postgresql_where=waiting,
    )
    # Summaries now follow each way to a final decision, so they are built anew.
    op.execute("UPDATE monitoring_turn SET taken = taken + 1")
    op.execute("DELETE FROM monitoring_summaries")
    op.execute("UPDATE decisions SET summarised = FALSE WHERE summarised")
    op.create_table(
        "proposals",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("model", sa.Text, sa.ForeignKey("models.name"), nullable=False, index=True),
        sa.Column("based_on", sa.Integer, nullable=False),
        sa.Column("policy", sa.JSON, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True)),
        sa.Column("closed_by", sa.Text),
        sa.Column("closing_reason", sa.Text),
        sa.Column("policy_version", sa.Integer),
    )
