"""One model: its versions, which is live, and how that came to be."""

from fastapi import Response

from riskplane.app.jobs.records import list_jobs
from riskplane.app.registry import promotion
from riskplane.app.registry.expectations import revision
from riskplane.app.registry.versions import get_model, list_versions
from riskplane.app.web.dashboard.forms import Posted
from riskplane.app.web.dashboard.policy_edits import change_live
from riskplane.app.web.dashboard.rendering import ModelPage, page_router
from riskplane.app.web.dependencies import Approver, Reader

router = page_router("/ui/models/{name}")


@router.get("")
def show_model(_: Reader, page: ModelPage) -> Response:
    seen, history = page.read(revision, page.name), page.read(promotion.history, page.name)
    return page.render(
        "model.html",
        revision=seen,
        model=page.read(get_model, page.name),
        versions={one.version: one for one in page.read(list_versions, page.name)},
        history=history,
        earlier=promotion.rollback_target(history),
        jobs=page.read(list_jobs, page.name),
    )


@router.post("/rollback")
def roll_back(caller: Approver, page: ModelPage, form: Posted) -> Response:
    with form.attempt():
        control = page.settings.change_control
        return change_live(caller, page, promotion.make_live, number=None, change_control=control)
    return show_model(caller, page)


@router.post("/stop-challenger")
def stop_challenger(caller: Approver, page: ModelPage, form: Posted) -> Response:
    with form.attempt():
        return change_live(caller, page, promotion.set_challenger, number=None)
    return show_model(caller, page)
