"""One model: its versions, which is live, and how that came to be."""

from fastapi import Request, Response

from riskplane.app.jobs.records import list_jobs
from riskplane.app.registry import promotion
from riskplane.app.registry.versions import get_model, list_versions
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Form, Posted
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Approver, Reader, Services
from riskplane.app.web.runtime import Runtime

router = page_router("/ui/models/{name}")


@router.get("")
def show_model(_: Reader, runtime: Services, request: Request, name: str) -> Response:
    return _model_page(request, runtime, name)


@router.post("/rollback")
def roll_back(
    caller: Approver, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt():
        with runtime.registry_change() as connection:
            promotion.rollback(connection, name, caller.name, form.reason())
        return see_other(ui("models", name, done="rolled_back"))
    return _model_page(request, runtime, name, form)


@router.post("/stop-challenger")
def stop_challenger(
    caller: Approver, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt():
        with runtime.registry_change() as connection:
            promotion.set_challenger(connection, name, None, caller.name, form.reason())
        return see_other(ui("models", name, done="challenger_stopped"))
    return _model_page(request, runtime, name, form)


def _model_page(
    request: Request, runtime: Runtime, name: str, form: Form | None = None
) -> Response:
    with runtime.engine.connect() as connection:
        return page(
            request,
            "model.html",
            form,
            model=get_model(connection, name),
            versions={version.version: version for version in list_versions(connection, name)},
            history=promotion.history(connection, name),
            jobs=list_jobs(connection, name),
        )
