"""Loans keep their months and need no decision, and a decision can be booked."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

_BOOKING: dict[str, Any] = {"taken_on": sa.Date, "loan_number": sa.Text}
_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "decisions": _BOOKING,
    "decision_changes": _BOOKING,
    "loans": {"name": sa.Text, "reference": sa.Text, "first_seen_on": sa.Date, "bad_on": sa.Date},
    "loan_observations": {"days_past_due": sa.Integer, "cents": sa.BigInteger},
    "loan_cohorts": {"unscored": sa.Text, "bad_days": sa.Integer},
    "logged_datasets": {"bad_days": sa.Integer},
}
_SUMS = ("loans", "cents", "earlier_cents", "new_loans", "write_offs", "loss_cents", "unvalued")


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    _index_where_given("decisions", "loan_number", "model", unique=True)
    _index_where_given("loans", "name", "model", unique=True)
    _index_where_given("loans", "reference")
    op.create_table(
        "loan_months",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("cohort", sa.Date, primary_key=True),
        sa.Column("month", sa.Date, primary_key=True),
        sa.Column("earlier_state", sa.Integer, primary_key=True),
        sa.Column("state", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in _SUMS),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "extract_layouts",
        sa.Column("model", sa.Text, sa.ForeignKey("models.name"), primary_key=True),
        sa.Column("layout", sa.JSON, nullable=False),
    )


def _index_where_given(table: str, column: str, *others: str, unique: bool = False) -> None:
    given = sa.text(f"{column} IS NOT NULL")
    op.create_index(
        f"{table}_by_{column}",
        table,
        [column, *others],
        unique=unique,
        sqlite_where=given,
        postgresql_where=given,
    )
