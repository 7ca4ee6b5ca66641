"""The pages. They call what the API's routes call, and hold no rule of their own."""

from fastapi import FastAPI, Request
from fastapi.staticfiles import StaticFiles

from riskplane.app.web.dashboard.pages import (
    applicants,
    audit,
    bins,
    book,
    changes,
    datasets,
    decisions,
    files,
    imports,
    jobs,
    models,
    monitoring,
    notices,
    periodic_review,
    policy,
    reasons,
    report,
    reviews,
    site,
    strategy,
    training,
    validation,
    versions,
)
from riskplane.app.web.dashboard.pages.site import error_page, overview
from riskplane.app.web.dashboard.rendering import STATIC

__all__ = ["error_page", "install", "overview", "wants_page"]

_SUBJECTS = (
    *(site, datasets, training, jobs, models, versions, report, bins, validation, imports),
    *(policy, strategy, reasons, notices, changes, applicants, files),
    *(decisions, reviews, monitoring, book, periodic_review, audit),
)


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def install(app: FastAPI) -> None:
    """Add the pages' routes."""
    for subject in _SUBJECTS:
        app.include_router(subject.router)
    app.include_router(notices.api_router)
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static", StaticFiles(directory=STATIC))
