"""Where webhooks and their deliveries are kept. A change here needs a migration."""

import sqlalchemy as sa
from sqlalchemy import JSON, Column, Integer, Text

from riskplane.app.db.tables import Timestamp, creation_columns, metadata, now, serial_column

webhooks = sa.Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("events", JSON, nullable=False),
    Column("secret", Text, nullable=False),  # whole, since it signs
    *creation_columns(),
)

# It has no foreign key, or removing a webhook could fail a review that was being stored.
webhook_deliveries = sa.Table(
    "webhook_deliveries",
    metadata,
    serial_column(),
    Column("webhook_id", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("status", Text, nullable=False, default="waiting"),
    Column("attempts", Integer, nullable=False, default=0),
    Column("result", Text),
    Column("due_at", Timestamp),  # null unless it waits
    sa.Index("deliveries_by_id", "webhook_id", "id", unique=True),
    sa.Index("deliveries_due", "webhook_id", "due_at"),
)

announced_alerts = sa.Table(
    "announced_alerts",
    metadata,
    Column("webhook_id", Text, primary_key=True),
    Column("sha256", Text, primary_key=True),
    Column("seen_at", Timestamp, nullable=False, default=now),
)
