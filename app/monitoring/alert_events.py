"""The event `alert.raised`. An alert is worked out and not stored, so the worker looks for it."""

import hashlib
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.engine import insert_if_new
from riskplane.app.db.tables import now
from riskplane.app.monitoring.answers import Alert
from riskplane.app.monitoring.reporting import health
from riskplane.app.registry.versions import list_models
from riskplane.app.webhooks.events import enqueue, listeners, message
from riskplane.app.webhooks.tables import announced_alerts

# A figure that hovers at its threshold is one alert, and not a new one at each crossing.
_FORGOTTEN_AFTER = timedelta(days=1)


def announce_alerts(engine: sa.Engine) -> None:
    """Tell each listener of the live versions' alerts that it has not heard of."""
    with engine.connect() as connection:
        if not (webhooks := listeners(connection, "alert.raised")):
            return
        names = [model.name for model in list_models(connection)]
    standing = {}
    for name in names:
        found = health(engine, name)
        for alert in found.alerts:
            standing[_fingerprint(name, found.version, alert)] = _data(name, found.version, alert)
    columns = announced_alerts.c
    with engine.begin() as connection:
        for webhook in webhooks:
            for sha256, data in sorted(standing.items()):
                mark = insert_if_new(connection, announced_alerts).returning(columns.sha256)
                if connection.scalar(mark.values(webhook_id=webhook.id, sha256=sha256)):
                    enqueue(connection, webhook.id, [message("alert.raised", data)])
        listening = columns.webhook_id.in_([webhook.id for webhook in webhooks])
        seen = announced_alerts.update().where(listening, columns.sha256.in_(standing))
        connection.execute(seen.values(seen_at=now()))
        gone = columns.seen_at < now() - _FORGOTTEN_AFTER
        connection.execute(announced_alerts.delete().where(gone))


def _fingerprint(model: str, version: int | None, alert: Alert) -> str:
    """A cohort's alert is about the book, so a promotion does not make it new."""
    parts = model, None if alert.kind == "vintage" else version, alert.kind, alert.subject
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _data(model: str, version: int | None, alert: Alert) -> dict[str, Any]:
    """Leave out the text and a segment's label, since either may quote applicants' values."""
    subject = alert.subject
    if subject and alert.kind == "segment":
        subject = subject.partition(": ")[0]
    return {"model": model, "version": version, "kind": alert.kind, "subject": subject}
