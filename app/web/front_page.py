"""`GET /models`, the one address that is both a page and a route of the API."""

from fastapi import Request, Response
from pydantic import BaseModel

from riskplane.app.auth.roles import Permission
from riskplane.app.registry import versions
from riskplane.app.registry.versions import ModelState
from riskplane.app.web.dashboard.pages.site import home, wants_page
from riskplane.app.web.dependencies import CaseReader, Services
from riskplane.app.web.routing import make_router

router = make_router("Models")


class Models(BaseModel):
    models: list[ModelState]


@router.get("/models", response_model=Models)
def list_models(caller: CaseReader, runtime: Services, request: Request) -> Models | Response:
    """List the models. A browser gets the dashboard, and any other client gets JSON."""
    if wants_page(request):
        return home(caller, request)
    caller.require(Permission.READ)
    return Models(models=runtime.read(versions.list_models))
