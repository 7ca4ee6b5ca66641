"""Where the summaries are kept. Everything here can be worked out again from the log."""

import sqlalchemy as sa
from sqlalchemy import JSON, Column, Date, Integer, LargeBinary, Text

from riskplane.app.db.locks import Lock
from riskplane.app.db.tables import decisions, lock_table, metadata

# Literal text, because SQLite uses a partial index only for a query that repeats its condition.
PENDING = sa.text("NOT summarised")

sa.Index(
    "decisions_awaiting_summary",
    decisions.c.model,
    decisions.c.version,
    decisions.c.seq,
    sqlite_where=PENDING,
    postgresql_where=PENDING,
)

# A summarised decision is counted three times: in its day, in its month and in all time.
summaries = sa.Table(
    "monitoring_summaries",
    metadata,
    Column("model", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("span", Text, primary_key=True),
    Column("start", Date, primary_key=True),
    Column("totals", JSON, nullable=False),
    Column("breakdown", JSON, nullable=False),
    Column("arrays", LargeBinary, nullable=False),
)

# It is also counted in each group that it belongs to, such as its segment, by month.
groups = sa.Table(
    "monitoring_groups",
    metadata,
    Column("model", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("month", Date, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("figures", Text, nullable=False),  # JSON, written out before the lock is taken
)

TOTALS_LOCK = Lock(lock_table("monitoring_turn"))
"""It is held to change the summaries and the groups. Whoever needs the log's takes that first."""
