"""Events. Each is stored in the transaction of its cause, as a delivery to every listener.

An event holds ids and outcomes only. It leaves the service, so no erasure could reach it.
"""

import uuid
from typing import Any, Literal

import sqlalchemy as sa
from pydantic_core import to_json

from riskplane.app.db.engine import insert_if_new
from riskplane.app.db.tables import Row, now
from riskplane.app.webhooks.tables import webhook_deliveries, webhooks

EventType = Literal[
    "decision.referred", "decision.reviewed", "job.finished", "version.promoted", "alert.raised"
]


def listeners(connection: sa.Connection, event: EventType) -> list[Row]:
    every = sa.select(*webhooks.c["id", "events", "created_at"]).order_by(webhooks.c.id)
    return [webhook for webhook in connection.execute(every) if event in webhook.events]


def announce(connection: sa.Connection, event: EventType, **data: Any) -> None:
    one = message(event, data)
    for webhook in listeners(connection, event):
        enqueue(connection, webhook.id, [one])


def message(event: EventType, data: dict[str, Any], **known: Any) -> dict[str, Any]:
    """Return a delivery's columns. `known` is the `id` and `created_at` of an earlier event."""
    columns = {"id": f"msg_{uuid.uuid4().hex}", "created_at": now()} | known
    body = {"type": event, "timestamp": columns["created_at"], "data": data}
    return columns | {"body": to_json(body).decode()}


def enqueue(connection: sa.Connection, webhook_id: str, messages: list[dict[str, Any]]) -> None:
    rows = [one | {"webhook_id": webhook_id, "due_at": now()} for one in messages]
    connection.execute(insert_if_new(connection, webhook_deliveries), rows)
