"""The event `decision.referred`. The worker reads it from the log, so scoring does no more work."""

import time
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.tables import AWAITING_REVIEW, Row, decisions, now
from riskplane.app.decisions.channels import REAL_TRAFFIC
from riskplane.app.webhooks.events import enqueue, listeners, message
from riskplane.app.webhooks.tables import webhook_deliveries

_AT_ONCE = 500
# Its delivery is what marks a referral as announced, so this must end before that is pruned.
_LOOK_BACK = timedelta(days=28)
_MESSAGE_ID = sa.literal("msg_referred_") + decisions.c.id


class ReferralAnnouncer:
    """Reads on from where it stopped, so that a long queue is not searched in every round.

    On PostgreSQL a decision can be committed after one with a higher `seq`. To find those, it
    starts over every `sweep_seconds`.
    """

    def __init__(self, engine: sa.Engine, sweep_seconds: float = 60) -> None:
        self._engine, self._sweep_seconds = engine, sweep_seconds
        self._read_to: dict[str, int] = {}
        self._swept_at = time.monotonic()

    def __call__(self) -> bool:
        """Announce some referrals that wait for a review, and say whether there may be more."""
        if time.monotonic() - self._swept_at >= self._sweep_seconds:
            self._read_to, self._swept_at = {}, time.monotonic()
        with self._engine.connect() as connection:
            webhooks = listeners(connection, "decision.referred")
        behind = [self._announce_to(webhook) for webhook in webhooks]
        return any(behind)

    def _announce_to(self, webhook: Row) -> bool:
        with self._engine.connect() as connection:
            newest = connection.scalar(sa.select(sa.func.max(decisions.c.seq))) or 0
            rows = _unannounced(connection, webhook, after=self._read_to.get(webhook.id, 0))
        if rows:
            with self._engine.begin() as connection:
                enqueue(connection, webhook.id, list(map(_as_message, rows)))
        more = len(rows) == _AT_ONCE
        self._read_to[webhook.id] = rows[-1].seq if more else newest
        return more


def _as_message(row: Row) -> dict[str, Any]:
    data = {"decision_id": row.id, "model": row.model, "version": row.version}
    return message("decision.referred", data, id=row.message_id, created_at=row.created_at)


def _unannounced(connection: sa.Connection, webhook: Row, after: int) -> list[Row]:
    announced = sa.exists().where(
        webhook_deliveries.c.webhook_id == webhook.id, webhook_deliveries.c.id == _MESSAGE_ID
    )
    query = sa.select(
        *decisions.c["seq", "id", "model", "version", "created_at"], _MESSAGE_ID.label("message_id")
    ).where(
        AWAITING_REVIEW,
        REAL_TRAFFIC,
        decisions.c.seq > after,
        decisions.c.channel != "demo",
        decisions.c.created_at >= max(webhook.created_at, now() - _LOOK_BACK),
        ~announced,
    )
    return list(connection.execute(query.order_by(decisions.c.seq).limit(_AT_ONCE)))
