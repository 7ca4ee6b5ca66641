"""Webhooks and their deliveries, as an admin manages them."""

import base64
import secrets
import uuid
from datetime import datetime
from typing import Any, Literal

import httpx
import sqlalchemy as sa
from pydantic import BaseModel, Field, Json

from riskplane.app import audit
from riskplane.app.common.errors import NotFound
from riskplane.app.db.tables import now
from riskplane.app.webhooks.events import EventType
from riskplane.app.webhooks.hosts import allowed_url
from riskplane.app.webhooks.tables import webhook_deliveries, webhooks

SECRET_PREFIX = "whsec_"

Status = Literal["waiting", "delivered", "failed"]


class NewWebhook(BaseModel, extra="forbid"):
    url: str = Field(max_length=2_000, description="On a host in RISKPLANE_WEBHOOK_HOSTS.")
    events: list[EventType] = Field(min_length=1, max_length=20)


class Webhook(BaseModel):
    id: str
    url: str
    events: list[EventType]
    created_at: datetime
    created_by: str


class AddedWebhook(Webhook):
    secret: str = Field(repr=False, description="It signs the deliveries, and is shown only now.")


class Delivery(BaseModel):
    seq: int
    id: str = Field(description="The header `webhook-id`, which is the same in every attempt.")
    webhook_id: str
    body: Json[dict[str, Any]]
    created_at: datetime
    status: Status
    attempts: int
    result: str | None = Field(description="Of the last attempt.")
    due_at: datetime | None = Field(description="When it is next tried.")


class WhichDeliveries(BaseModel, extra="forbid"):
    status: Status | None = None
    before: int | None = Field(None, ge=0, lt=2**63, description="A `seq`, for an older page.")
    limit: int = Field(50, ge=1, le=1_000)


def add_webhook(engine: sa.Engine, wanted: NewWebhook, hosts: str, actor: str) -> AddedWebhook:
    url = allowed_url(wanted.url, hosts)
    added = AddedWebhook(
        id=uuid.uuid4().hex,
        url=str(url),
        events=list(dict.fromkeys(wanted.events)),
        secret=SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode(),
        created_at=now(),
        created_by=actor,
    )
    with engine.begin() as connection:
        connection.execute(webhooks.insert().values(added.model_dump()))
        # A path may hold a token, and more people read the audit trail than manage webhooks.
        noted: dict[str, Any] = {"webhook_id": added.id, "host": url.host, "events": added.events}
        audit.record(connection, actor, "add_webhook", **noted)
    return added


def list_webhooks(connection: sa.Connection) -> list[Webhook]:
    shown = sa.select(*webhooks.c[*Webhook.model_fields]).order_by(webhooks.c.created_at)
    return [Webhook(**row) for row in connection.execute(shown).mappings()]


def remove_webhook(engine: sa.Engine, webhook_id: str, actor: str) -> None:
    """Remove it with its deliveries, even those that still wait."""
    with engine.begin() as connection:
        removal = webhooks.delete().filter_by(id=webhook_id).returning(webhooks.c.url)
        if (url := connection.scalar(removal)) is None:
            raise NotFound(f"There is no webhook {webhook_id!r}.")
        connection.execute(webhook_deliveries.delete().filter_by(webhook_id=webhook_id))
        host = httpx.URL(url).host
        audit.record(connection, actor, "remove_webhook", webhook_id=webhook_id, host=host)


def list_deliveries(connection: sa.Connection, which: WhichDeliveries) -> list[Delivery]:
    """Return the matching deliveries, newest first."""
    columns = webhook_deliveries.c
    query = webhook_deliveries.select().where(columns.webhook_id.in_(sa.select(webhooks.c.id)))
    if which.status:
        query = query.where(columns.status == which.status)
    if which.before is not None:
        query = query.where(columns.seq < which.before)
    rows = connection.execute(query.order_by(columns.seq.desc()).limit(which.limit))
    return [Delivery(**row) for row in rows.mappings()]


def send_again(engine: sa.Engine, webhook_id: str, message_id: str, actor: str) -> Delivery:
    """Make a delivery due now, whatever became of it."""
    own = webhook_deliveries.update().filter_by(webhook_id=webhook_id, id=message_id)
    with engine.begin() as connection:
        due = own.values(status="waiting", due_at=now()).returning(webhook_deliveries)
        if (row := connection.execute(due).mappings().first()) is None:
            raise NotFound(f"Webhook {webhook_id!r} has no delivery {message_id!r}.")
        audit.record(connection, actor, "resend_webhook", webhook_id=webhook_id, id=message_id)
    return Delivery(**row)
