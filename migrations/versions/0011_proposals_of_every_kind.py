"""A proposal may also be of a promotion, a rollback or an override."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    with op.batch_alter_table("proposals") as table:
        table.alter_column("policy", new_column_name="content")
        table.add_column(sa.Column("kind", sa.Text, nullable=False, server_default="policy"))
        table.add_column(sa.Column("decision_id", sa.Text))
        table.create_foreign_key(
            "proposals_of_a_decision", "decisions", ["decision_id"], ["id"], ondelete="CASCADE"
        )
    op.create_index("ix_proposals_decision_id", "proposals", ["decision_id"])
