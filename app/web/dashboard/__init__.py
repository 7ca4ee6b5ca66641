"""The pages. They call what the API's routes call, and hold no rule of their own."""

import pkgutil
from importlib import import_module

from fastapi import FastAPI, Request
from fastapi.staticfiles import StaticFiles

from riskplane.app.web.dashboard import pages
from riskplane.app.web.dashboard.pages import notices
from riskplane.app.web.dashboard.rendering import STATIC


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def install(app: FastAPI) -> None:
    """Add the `router` of every module in `pages`, and the static files."""
    for module in pkgutil.iter_modules(pages.__path__, f"{pages.__name__}."):
        app.include_router(import_module(module.name).router)
    app.include_router(notices.api_router)
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static", StaticFiles(directory=STATIC))
