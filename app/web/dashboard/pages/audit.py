"""The audit trail."""

import sqlalchemy as sa
from fastapi import Response

from riskplane.app import audit
from riskplane.app.db.tables import datasets, decisions, jobs
from riskplane.app.registry.versions import list_models
from riskplane.app.web.api.decisions import AuditListing
from riskplane.app.web.dashboard.audit_entries import in_words
from riskplane.app.web.dashboard.forms import Asked
from riskplane.app.web.dashboard.rendering import SitePage, page_router
from riskplane.app.web.dependencies import Reader

router = page_router("/ui")

_LINKED = {"job_id": jobs, "dataset_id": datasets, "decision_id": decisions}


@router.get("/audit")
def show_audit_trail(_: Reader, page: SitePage, form: Asked) -> Response:
    wanted = form.read(AuditListing)
    with page.engine.connect() as connection:
        events = audit.events(
            connection, model=wanted.model, before=wanted.before, limit=wanted.limit + 1
        )
        shown = [(event, in_words(connection, event)) for event in events[: wanted.limit]]
        stored = _still_stored(connection, events)
    older = events[wanted.limit - 1].seq if len(events) > wanted.limit else None
    models = page.read(list_models)
    return page.render("audit.html", events=shown, stored=stored, older=older, models=models)


def _still_stored(connection: sa.Connection, events: list[audit.AuditEvent]) -> set[str]:
    """Return the ids that have a page to link to, since an entry outlives what is erased."""
    stored: set[str] = set()
    for key, table in _LINKED.items():
        named = {event.details[key] for event in events if key in event.details}
        stored.update(connection.scalars(sa.select(table.c.id).where(table.c.id.in_(named))))
    return stored
