"""The worker's part: signing and sending each delivery until its receiver takes it.

A worker claims a delivery by moving its `due_at` past the end of the attempt. So no transaction is
open while a receiver answers, and what a killed worker had claimed falls due again by itself.
"""

import asyncio
import base64
import hmac
import logging
import random
import ssl
import threading
import time
from contextlib import suppress
from datetime import timedelta
from functools import cache

import httpx
import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Invalid
from riskplane.app.db.tables import Row, now
from riskplane.app.settings import Settings
from riskplane.app.webhooks.hosts import allowed_url
from riskplane.app.webhooks.records import SECRET_PREFIX
from riskplane.app.webhooks.tables import webhook_deliveries, webhooks

log = logging.getLogger(__name__)

_KEPT_FOR = timedelta(days=30)
_MOST_ATTEMPTS = 85  # They span three days.
_LONGEST_PAUSE_SECONDS = 3_600
_PRUNED_AT_ONCE = 1_000
_DELIVERIES = webhook_deliveries.c


class Dispatcher:
    """Gives a thread to each webhook that has something due, so that a slow one holds up none."""

    def __init__(self, engine: sa.Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self._threads: dict[str, threading.Thread] = {}

    def __call__(self) -> None:
        self._threads = {id: one for id, one in self._threads.items() if one.is_alive()}
        has_due = sa.exists().where(
            _DELIVERIES.webhook_id == webhooks.c.id, _DELIVERIES.due_at <= now()
        )
        with self._engine.connect() as connection:
            behind = connection.execute(webhooks.select().where(has_due)).all()
        for webhook in behind:
            if webhook.id not in self._threads:
                thread = threading.Thread(target=self._drain, args=[webhook], daemon=True)
                self._threads[webhook.id] = thread
                thread.start()

    def _drain(self, webhook: Row) -> None:
        """A failure ends the round, which spares a receiver that is in trouble."""
        with suppress(*DATABASE_DOWN):  # The next round reports an outage.
            while (delivery := self._claim(webhook)) and self._attempt(webhook, delivery):
                time.sleep(0.005)  # On SQLite, scoring needs its turn to write.

    def _claim(self, webhook: Row) -> Row | None:
        due = sa.select(_DELIVERIES.seq).filter_by(webhook_id=webhook.id)
        first = due.where(_DELIVERIES.due_at <= now()).order_by(_DELIVERIES.due_at).limit(1)
        free = first.with_for_update(skip_locked=True).correlate(None).scalar_subquery()
        lease = timedelta(seconds=self._settings.webhook_timeout_seconds + 5)
        claim = webhook_deliveries.update().where(_DELIVERIES.seq == free)
        claim = claim.values(due_at=now() + lease, attempts=_DELIVERIES.attempts + 1)
        with self._engine.begin() as connection:
            return connection.execute(claim.returning(webhook_deliveries)).first()

    def _attempt(self, webhook: Row, delivery: Row) -> bool:
        taken, result = _send(webhook, delivery, self._settings)
        status, due_at = "delivered" if taken else "failed", None
        if not taken:
            fields = {"webhook": webhook.id, "message_id": delivery.id, "result": result}
            log.warning("A webhook's delivery failed", extra={"fields": fields})
            if delivery.attempts < _MOST_ATTEMPTS:
                pause = min(2**delivery.attempts, _LONGEST_PAUSE_SECONDS) * random.uniform(0.9, 1.1)
                status, due_at = "waiting", now() + timedelta(seconds=pause)
        # If `due_at` has moved, an admin or another worker has taken the delivery over.
        claimed = webhook_deliveries.update().filter_by(seq=delivery.seq, due_at=delivery.due_at)
        with self._engine.begin() as connection:
            connection.execute(claimed.values(status=status, due_at=due_at, result=result))
        return taken


def prune(engine: sa.Engine) -> bool:
    """Delete some old deliveries that no longer wait, and say whether there may be more."""
    ended = _DELIVERIES.due_at.is_(None) | _DELIVERIES.webhook_id.not_in(sa.select(webhooks.c.id))
    old = sa.select(_DELIVERIES.seq).where(ended, _DELIVERIES.created_at < now() - _KEPT_FOR)
    with engine.begin() as connection:
        if seqs := connection.scalars(old.limit(_PRUNED_AT_ONCE)).all():
            connection.execute(webhook_deliveries.delete().where(_DELIVERIES.seq.in_(seqs)))
    return bool(seqs)


def _send(webhook: Row, delivery: Row, settings: Settings) -> tuple[bool, str]:
    """Return whether the receiver took it, and what happened, in none of the receiver's words."""
    seconds = settings.webhook_timeout_seconds
    try:
        url = allowed_url(webhook.url, settings.webhook_hosts)
        status = asyncio.run(_post(url, _headers(webhook.secret, delivery), delivery.body, seconds))
    except Invalid as refusal:
        return False, str(refusal)
    except TimeoutError:
        return False, f"No answer in {seconds:g} s"
    except httpx.ConnectError as error:
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        return False, "Its certificate is not trusted" if untrusted else "Could not connect"
    except Exception as error:
        return False, f"No valid answer ({type(error).__name__})"
    redirect = ", a redirect, which is not followed" * (300 <= status < 400)
    return 200 <= status < 300, f"HTTP {status}{redirect}"


def _headers(secret: str, delivery: Row) -> dict[str, str]:
    # signature = base64(HMAC-SHA256(key, "id.timestamp.body"))
    key, timestamp = base64.b64decode(secret.removeprefix(SECRET_PREFIX)), int(time.time())
    digest = hmac.digest(key, f"{delivery.id}.{timestamp}.{delivery.body}".encode(), "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


async def _post(url: httpx.URL, headers: dict[str, str], body: str, seconds: float) -> int:
    """Return the status, and read no body.

    The client's own timeouts are for each read, so they would never end an answer that trickles.
    """
    async with (
        asyncio.timeout(seconds),
        httpx.AsyncClient(
            verify=_system_trust(), trust_env=False, follow_redirects=False, timeout=None
        ) as client,
        client.stream("POST", url, headers=headers, content=body) as response,
    ):
        return response.status_code


@cache
def _system_trust() -> ssl.SSLContext:
    """Trust the machine's authorities, among which a company puts its own."""
    return ssl.create_default_context()
