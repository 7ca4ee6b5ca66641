"""The queue of referrals. Each is decided on its decision's page."""

from fastapi import Response

from riskplane.app.decisions.reviews import ReviewQueue, WhichCases, review_queue
from riskplane.app.registry.versions import list_models
from riskplane.app.web.dashboard.forms import Asked
from riskplane.app.web.dashboard.rendering import SitePage, page_router
from riskplane.app.web.dependencies import CaseReader

router = page_router("/ui/reviews")


@router.get("")
def list_referrals(_: CaseReader, page: SitePage, form: Asked) -> Response:
    queue = ReviewQueue(decisions=[], waiting=0, next=None)
    with form.attempt():
        queue = page.read(review_queue, form.read(WhichCases))
    filters = form.filled("model", "channel", "since")
    return page.render("reviews.html", queue=queue, models=page.read(list_models), filters=filters)
