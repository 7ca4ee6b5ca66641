"""The queue of referrals. Each is decided on its decision's page."""

from fastapi import Request, Response

from riskplane.app.decisions.reviews import ReviewQueue, WhichCases, review_queue
from riskplane.app.registry.versions import list_models
from riskplane.app.web.dashboard.forms import Asked
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import CaseReader, Services

router = page_router("/ui/reviews")


@router.get("")
def list_referrals(_: CaseReader, runtime: Services, request: Request, form: Asked) -> Response:
    queue = ReviewQueue(decisions=[], waiting=0, next=None)
    with runtime.engine.connect() as connection:
        models = list_models(connection)
        with form.attempt():
            queue = review_queue(connection, form.read(WhichCases))
    filters = form.filled("model", "channel", "since")
    return page(request, "reviews.html", form, queue=queue, models=models, filters=filters)
