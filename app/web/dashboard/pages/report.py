"""The model report, to print or to hand to a validator."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from riskplane.app import monitoring
from riskplane.app.simulation import validated
from riskplane.app.web.dashboard.policy_words import strategy_in_words
from riskplane.app.web.dashboard.rendering import document
from riskplane.app.web.dashboard.version_review import VersionReview
from riskplane.app.web.dependencies import PathVersion, Reader, Services
from riskplane.app.web.routing import make_router

router = make_router("Models")


@router.get("/models/{name}/versions/{version}/report", response_class=HTMLResponse)
def get_report(
    _: Reader, runtime: Services, request: Request, name: str, version: PathVersion
) -> HTMLResponse:
    """Get the version's model report, as one self-contained HTML file."""
    review = runtime.read(VersionReview.load, name, version)
    return document(
        "report.html",
        f"{name}-v{version}-report.html",
        review=review,
        site=str(request.base_url).rstrip("/"),
        load_cutoffs=lambda: runtime.read(validated.cutoffs, name, version).cutoffs,
        strategy=strategy_in_words(review.policy.policy),
        traffic=monitoring.report(runtime.engine, name, version),
    )
