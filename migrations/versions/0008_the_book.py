"""Dated outcomes, monitoring by group and by cohort, and data sets that are made of the log."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "loans",
        sa.Column(
            "seq", serial, sa.ForeignKey("decisions.seq"), primary_key=True, autoincrement=False
        ),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("cohort", sa.Date, nullable=False),
        sa.Column("booked_on", sa.Date, nullable=False),
        sa.Column("observed_on", sa.Date, nullable=False),
        sa.Column("defaulted_on", sa.Date),
    )
    op.create_index("loans_by_cohort", "loans", ["model", "cohort", "seq"])
    dataset = sa.ForeignKey("datasets.id", ondelete="CASCADE")
    op.create_table(
        "logged_datasets",
        sa.Column("dataset_id", sa.Text, dataset, primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("declined_id", sa.Text),
        sa.Column("has_outcomes", sa.Boolean, nullable=False),
        sa.Column("members", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "monitoring_cohorts",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("cohort", sa.Date, primary_key=True),
        sa.Column("counts", sa.Text, nullable=False),
        sa.Column("window_months", sa.Integer),
        sa.Column("recount_after", sa.BigInteger),
    )
    op.create_table(
        "monitoring_groups",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("month", sa.Date, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("label", sa.Text, primary_key=True),
        sa.Column("figures", sa.Text, nullable=False),
    )
    waiting = sa.text("decision = 'refer' AND reviewed_decision IS NULL")
    op.drop_index("decisions_awaiting_review")
    op.create_index(
        "decisions_awaiting_review",
        "decisions",
        ["seq", "model", "channel", "created_at", "decision", "reviewed_decision"],
        sqlite_where=waiting,
        postgresql_where=waiting,
    )
    # A summarised decision is now in its groups too, so the summaries are built anew.
    op.execute("UPDATE monitoring_turn SET taken = taken + 1")
    op.execute("DELETE FROM monitoring_summaries")
    op.execute("UPDATE decisions SET summarised = FALSE WHERE summarised")
