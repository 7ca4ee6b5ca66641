"""The pages. They call what the API's routes call, and hold no rule of their own."""

from fastapi import FastAPI, Request
from fastapi.staticfiles import StaticFiles

from riskplane.app.web.dashboard.pages import (
    analysis,
    api_docs,
    applicants,
    audit,
    bins,
    book,
    changes,
    datasets,
    decisions,
    files,
    home,
    imports,
    jobs,
    models,
    monitoring,
    notices,
    outcomes,
    periodic_review,
    policy,
    reasons,
    report,
    retraining,
    reviews,
    sign_in,
    strategy,
    training,
    validation,
    versions,
)
from riskplane.app.web.dashboard.pages.errors import error_page
from riskplane.app.web.dashboard.pages.home import overview
from riskplane.app.web.dashboard.rendering import STATIC

__all__ = ["error_page", "install", "overview", "wants_page"]

_SUBJECTS = (
    *(home, sign_in, api_docs, datasets, training, jobs, models, versions, report),
    *(analysis, bins, validation, imports),
    *(policy, strategy, reasons, notices, changes, applicants, files, outcomes),
    *(decisions, reviews, monitoring, book, retraining, periodic_review, audit),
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
