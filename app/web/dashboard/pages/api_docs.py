"""Swagger UI, from packaged files."""

from fastapi import Request, Response

from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Anyone

router = page_router()


@router.get("/docs")
def show_api_docs(_: Anyone, request: Request) -> Response:
    return page(request, "api_docs.html")
