"""The log records its own changes under its own lock, and the cohorts belong to the loans."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.rename_table("monitoring_cohorts", "loan_cohorts")
    lock = op.create_table(
        "log_lock",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("taken", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(lock, [{"id": 1, "taken": 0}])
    decision = sa.ForeignKey("decisions.seq", ondelete="CASCADE")
    op.create_table(
        "decision_changes",
        sa.Column("seq", _SERIAL, primary_key=True),
        sa.Column("decision_seq", _SERIAL, decision, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("defaulted", sa.Boolean),
        sa.Column("challenger_pd", sa.Double),
        sa.Column("challenger_decision", sa.Text),
        sa.Column("challenger_answer", sa.Text),
        sa.Column("reviewed_decision", sa.Text),
        sa.Column("review", sa.Text),
    )
    op.create_index("changes_by_decision", "decision_changes", ["decision_seq", "seq"])
    op.create_index("changes_by_version", "decision_changes", ["model", "version", "decision_seq"])
