"""One model: its versions, which is live, and how that came to be."""

from functools import partial

from fastapi import Request, Response

from riskplane.app.jobs.records import list_jobs
from riskplane.app.registry import promotion
from riskplane.app.registry.expectations import revision
from riskplane.app.registry.versions import get_model, list_versions
from riskplane.app.web.dashboard.forms import Form, Posted
from riskplane.app.web.dashboard.policy_edits import change_live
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
        control = runtime.settings.change_control
        act = partial(
            promotion.make_live, name=name, number=None, actor=caller.name, change_control=control
        )
        return change_live(request, runtime, name, form, act)
    return _model_page(request, runtime, name, form)


@router.post("/stop-challenger")
def stop_challenger(
    caller: Approver, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt():
        act = partial(promotion.set_challenger, name=name, number=None, actor=caller.name)
        return change_live(request, runtime, name, form, act)
    return _model_page(request, runtime, name, form)


def _model_page(
    request: Request, runtime: Runtime, name: str, form: Form | None = None
) -> Response:
    with runtime.engine.connect() as connection:
        seen = revision(connection, name)
        history = promotion.history(connection, name)
        return page(
            request,
            "model.html",
            form,
            revision=seen,
            model=get_model(connection, name),
            versions={version.version: version for version in list_versions(connection, name)},
            history=history,
            earlier=promotion.rollback_target(history),
            jobs=list_jobs(connection, name),
        )
