"""The periodic review, to print or to hand to a model committee."""

from importlib import metadata
from typing import Annotated

from fastapi import Query
from fastapi.responses import HTMLResponse

from riskplane.app.db.tables import now
from riskplane.app.monitoring.periodic_review import ReviewPeriod, periodic_review
from riskplane.app.web.dashboard.audit_entries import in_words
from riskplane.app.web.dashboard.book_charts import vintage_charts
from riskplane.app.web.dashboard.documents import document
from riskplane.app.web.dependencies import Reader, Services
from riskplane.app.web.routing import make_router

router = make_router("Monitoring")


@router.get("/models/{name}/periodic-review", response_class=HTMLResponse)
def get_periodic_review(
    _: Reader, runtime: Services, name: str, period: Annotated[ReviewPeriod, Query()]
) -> HTMLResponse:
    """Volumes, drift, back-tests, vintages, overrides and every change, as one HTML file."""
    review = periodic_review(runtime.engine, name, period)
    with runtime.engine.connect() as connection:
        changes = [(event, in_words(connection, event)) for event in review.changes]
    return document(
        "periodic_review.html",
        f"{name}-review-{review.since}-to-{review.until}.html",
        review=review,
        changes=changes,
        charts=vintage_charts(review.vintages),
        written_at=now(),
        release=metadata.version("riskplane"),
    )
