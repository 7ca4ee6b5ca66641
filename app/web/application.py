"""The ASGI application, assembled."""

from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from riskplane.app.settings import Settings
from riskplane.app.web import dashboard
from riskplane.app.web.api import (
    datasets,
    decisions,
    models,
    monitoring,
    operations,
    outcomes,
    policies,
    scoring,
    training,
)
from riskplane.app.web.gate import Gate
from riskplane.app.web.openapi import openapi_document
from riskplane.app.web.problems import framework_problem
from riskplane.app.web.runtime import Runtime


class Application(FastAPI):
    """Takes `POST /score` past the framework's layers, which cost more than scoring does."""

    score_gate: Gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") == scoring.SCORE_ROUTE.path and scope.get("method") == "POST":
            scope["app"], scope["route"] = self, scoring.SCORE_ROUTE
            await self.score_gate(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


async def _score(scope: Scope, receive: Receive, send: Send) -> None:
    response = await scoring.score(Request(scope, receive))
    await response(scope, receive, send)


def create_app(settings: Settings) -> FastAPI:
    """The database must have been migrated."""
    runtime = Runtime(settings)
    app = Application(
        title="Riskplane",
        version=version("riskplane"),
        description="Train credit-risk models, and get decisions with their reasons.",
        lifespan=lambda _: runtime.running(),
        docs_url=None,  # the dashboard serves it, from packaged files
        redoc_url=None,
        exception_handlers={
            HTTPException: framework_problem,
            RequestValidationError: framework_problem,
        },
    )
    app.state.runtime = runtime
    app.add_middleware(Gate, runtime=runtime)
    app.score_gate = Gate(_score, runtime)
    for subject in (
        scoring,
        datasets,
        training,
        models,
        policies,
        decisions,
        outcomes,
        monitoring,
        operations,
    ):
        app.include_router(subject.router)
    dashboard.install(app)
    app.openapi = cache(partial(openapi_document, app))  # type: ignore[method-assign]
    return app
