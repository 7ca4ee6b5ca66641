"""The audit trail."""

from fastapi import Response

from riskplane.app import audit
from riskplane.app.registry.versions import list_models
from riskplane.app.web.api.decisions import AuditListing
from riskplane.app.web.dashboard.audit_entries import in_words
from riskplane.app.web.dashboard.forms import Asked
from riskplane.app.web.dashboard.rendering import SitePage, page_router
from riskplane.app.web.dependencies import Reader

router = page_router("/ui")


@router.get("/audit")
def show_audit_trail(_: Reader, page: SitePage, form: Asked) -> Response:
    wanted = form.read(AuditListing)
    with page.engine.connect() as connection:
        events = audit.events(
            connection, model=wanted.model, before=wanted.before, limit=wanted.limit + 1
        )
        shown = [(event, in_words(connection, event)) for event in events[: wanted.limit]]
    older = events[wanted.limit - 1].seq if len(events) > wanted.limit else None
    return page.render("audit.html", events=shown, older=older, models=page.read(list_models))
