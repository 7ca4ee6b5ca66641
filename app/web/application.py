"""The ASGI application, assembled."""

import pkgutil
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from riskplane.app.settings import Settings
from riskplane.app.web import api, front_page
from riskplane.app.web.api import scoring
from riskplane.app.web.dashboard import pages
from riskplane.app.web.dashboard.pages import notices
from riskplane.app.web.dashboard.rendering import STATIC
from riskplane.app.web.gate import Gate
from riskplane.app.web.openapi import openapi_document
from riskplane.app.web.problems import framework_problem
from riskplane.app.web.routing import HeadAsGet
from riskplane.app.web.runtime import Runtime


def create_app(settings: Settings) -> FastAPI:
    """Build the API and the dashboard.

    Args:
        settings: The service's settings. Their database must have been migrated.

    Returns:
        The ASGI application. Its lifespan starts and stops the background threads.

    Raises:
        Invalid: The database URL names neither a SQLite file nor a PostgreSQL database.
    """
    runtime = Runtime(settings)
    app = FastAPI(
        title="Riskplane",
        version=version("riskplane"),
        description="Train credit-risk models, and get decisions with their reasons.",
        lifespan=lambda _: runtime.running(),
        docs_url=None,  # The dashboard serves it, from packaged files.
        redoc_url=None,
        # FastAPI's own would export addresses and exceptions' text, which can quote an applicant.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={
            HTTPException: framework_problem,
            RequestValidationError: framework_problem,
        },
    )
    app.state.runtime = runtime
    app.add_middleware(HeadAsGet)
    app.add_middleware(Gate, runtime=runtime)
    # Scoring comes first, since routes are tried in order. `include_router` would match twice.
    app.router.routes[:0] = scoring.router.routes
    for package in (api, pages):  # A new module of routes needs only a `router`.
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            module = import_module(found.name)
            if hasattr(module, "router") and module is not scoring:
                app.include_router(module.router)
    app.include_router(front_page.router)
    app.include_router(notices.api_router)
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static", StaticFiles(directory=STATIC))
    app.openapi = cache(partial(openapi_document, app))  # type: ignore[method-assign]
    return app
