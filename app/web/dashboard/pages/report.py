"""The model report: one file that needs nothing else, to print or to hand to a validator."""

import base64
import hashlib
from importlib import metadata
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from riskplane.app import monitoring
from riskplane.app.db.tables import now
from riskplane.app.registry import analysis
from riskplane.app.web.dashboard.rendering import STATIC, templates
from riskplane.app.web.dashboard.version_review import VersionReview
from riskplane.app.web.dependencies import PathVersion, Reader, Services
from riskplane.app.web.routing import make_router

router = make_router("Models")

_STYLE = "".join(
    (STATIC / sheet).read_text("utf-8") for sheet in ("content.css", "charts.css", "report.css")
)
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
# The file repeats this, so that it holds wherever the file is opened.
_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:"


@router.get("/models/{name}/versions/{version}/report", response_class=HTMLResponse)
def get_report(
    _: Reader, runtime: Services, request: Request, name: str, version: PathVersion
) -> HTMLResponse:
    """The version's model report, as one self-contained HTML file."""
    with runtime.engine.connect() as connection:
        review = VersionReview.load(connection, name, version)
        cutoffs = analysis.cutoffs(connection, name, version).cutoffs if review.curves else []
    html = templates.get_template("report.html").render(
        review=review,
        site=str(request.base_url).rstrip("/"),
        cutoffs=cutoffs,
        traffic=monitoring.report(runtime.engine, name, version),
        written_at=now(),
        release=metadata.version("riskplane"),
        style=Markup(_STYLE),
        content_policy=_POLICY,
        printed=True,
    )
    filename = quote(f"{name}-v{version}-report.html", safe="")
    headers = {
        "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",
        "Content-Disposition": f"inline; filename*=UTF-8''{filename}",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(html, headers=headers)
