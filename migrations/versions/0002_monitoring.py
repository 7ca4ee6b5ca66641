"""Running summaries of the decision log."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pending = sa.text("NOT summarised")
    op.create_index(
        "decisions_awaiting_summary",
        "decisions",
        ["model", "version", "seq"],
        sqlite_where=pending,
        postgresql_where=pending,
    )
    op.create_table(
        "monitoring_summaries",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("span", sa.Text, primary_key=True),
        sa.Column("start", sa.Date, primary_key=True),
        sa.Column("totals", sa.JSON, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
    turn = op.create_table(
        "monitoring_turn",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("taken", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(turn, [{"id": 1, "taken": 0}])
