"""The periodic review, to print or to hand to a model committee."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import HTMLResponse

from riskplane.app.datasets.store import find_dataset
from riskplane.app.monitoring.periodic_review import ReviewPeriod, periodic_review
from riskplane.app.web.dashboard.audit_entries import in_words
from riskplane.app.web.dashboard.monitoring_charts import vintage_charts
from riskplane.app.web.dashboard.rendering import document
from riskplane.app.web.dependencies import Reader, Services
from riskplane.app.web.routing import make_router

router = make_router("Monitoring")


@router.get("/models/{name}/periodic-review", response_class=HTMLResponse)
def get_periodic_review(
    _: Reader, runtime: Services, name: str, period: Annotated[ReviewPeriod, Query()]
) -> HTMLResponse:
    """Get everything that a model committee is shown of a period, as one HTML file."""
    review = periodic_review(runtime.engine, name, period)
    with runtime.engine.connect() as connection:
        changes = [(event, in_words(connection, event)) for event in review.changes]
        sources = [(one, find_dataset(connection, one.dataset_id)) for one in review.versions]
    return document(
        "periodic_review.html",
        f"{name}-review-{review.since}-to-{review.until}.html",
        review=review,
        changes=changes,
        sources=sources,
        charts=vintage_charts(review.vintages),
    )
