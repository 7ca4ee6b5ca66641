"""Outcomes become observations that are kept, and a loan gets a key of its own."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")

# No record says when an undated outcome came, so the model's last upload stands in for it.
_LOANS = """
    INSERT INTO loans (
        seq, decision_seq, model, cohort, booked_on, observed_on, has_defaulted, defaulted_on,
        undated_at
    )
    SELECT d.seq, d.seq, d.model, l.cohort, l.booked_on, l.observed_on,
           CASE WHEN l.seq IS NULL THEN d.defaulted ELSE l.defaulted_on IS NOT NULL END,
           l.defaulted_on,
           CASE WHEN l.seq IS NULL THEN coalesce(uploads.last_at, d.created_at) END
    FROM decisions d
    LEFT JOIN earlier_loans l ON l.seq = d.seq
    LEFT JOIN (
        SELECT model, max(at) AS last_at FROM audit_events
        WHERE action = 'record_outcomes' GROUP BY model
    ) uploads ON uploads.model = d.model
    WHERE l.seq IS NOT NULL OR d.defaulted IS NOT NULL
"""
_OBSERVATIONS = """
    INSERT INTO loan_observations (
        loan_seq, observed_on, booked_on, has_defaulted, defaulted_on, superseded
    )
    SELECT seq, coalesce(observed_on, '0001-01-01'), booked_on, has_defaulted, defaulted_on, FALSE
    FROM loans
"""
# Each cohort is counted anew, and its loans' outcomes are worked out again from their own ages.
_COHORTS = """
    INSERT INTO monitoring_cohorts (model, cohort, recount_after)
    SELECT model, cohort, 0 FROM loans WHERE cohort IS NOT NULL GROUP BY model, cohort
"""


def upgrade() -> None:
    op.execute("UPDATE monitoring_turn SET taken = taken + 1")
    op.execute("CREATE TABLE earlier_loans AS SELECT * FROM loans")
    op.create_index("earlier_loans_by_seq", "earlier_loans", ["seq"])
    op.drop_table("loans")
    op.drop_table("monitoring_cohorts")
    _create_tables()
    for statement in (_LOANS, _OBSERVATIONS, _COHORTS):
        op.execute(statement)
    op.drop_table("earlier_loans")


def _create_tables() -> None:
    op.create_table(
        "loans",
        sa.Column("seq", _SERIAL, primary_key=True, autoincrement=False),
        sa.Column("decision_seq", _SERIAL, sa.ForeignKey("decisions.seq", ondelete="CASCADE")),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("cohort", sa.Date),
        sa.Column("booked_on", sa.Date),
        sa.Column("observed_on", sa.Date),
        sa.Column("has_defaulted", sa.Boolean, nullable=False),
        sa.Column("defaulted_on", sa.Date),
        sa.Column("closed_on", sa.Date),
        sa.Column("undated_at", sa.DateTime(timezone=True)),
    )
    op.create_index("loans_by_decision", "loans", ["decision_seq"], unique=True)
    op.create_index("loans_by_cohort", "loans", ["model", "cohort", "seq"])
    op.create_table(
        "loan_observations",
        sa.Column("loan_seq", _SERIAL, _loan(), primary_key=True),
        sa.Column("observed_on", sa.Date, primary_key=True),
        sa.Column("booked_on", sa.Date),
        sa.Column("has_defaulted", sa.Boolean, nullable=False),
        sa.Column("defaulted_on", sa.Date),
        sa.Column("status", sa.Text),
        sa.Column("superseded", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "loan_corrections",
        sa.Column("seq", _SERIAL, primary_key=True),
        sa.Column("loan_seq", _SERIAL, _loan(), nullable=False, index=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("booked_on", sa.Date),
        sa.Column("observed_on", sa.Date),
        sa.Column("has_defaulted", sa.Boolean, nullable=False),
        sa.Column("defaulted_on", sa.Date),
        sa.Column("closed_on", sa.Date),
    )
    op.create_table(
        "erased_keys",
        sa.Column("seq", _SERIAL, primary_key=True),
        sa.Column("digest", sa.BigInteger, nullable=False, index=True),
        sa.Column("caller", sa.Text, nullable=False),
    )
    op.create_table(
        "monitoring_cohorts",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("cohort", sa.Date, primary_key=True),
        sa.Column("counts", sa.Text),
        sa.Column("window_months", sa.Integer),
        sa.Column("recount_after", sa.BigInteger),
    )


def _loan() -> sa.ForeignKey:
    return sa.ForeignKey("loans.seq", ondelete="CASCADE")
