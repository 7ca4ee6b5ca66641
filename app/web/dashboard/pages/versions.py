"""One version, and the forms that put it live or in shadow."""

from fastapi import Request, Response

from riskplane.app.registry import promotion
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Form, Posted
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_review import VersionReview
from riskplane.app.web.dependencies import Approver, PathVersion, Reader, Services
from riskplane.app.web.runtime import Runtime

router = page_router("/ui/models/{name}/versions/{version}")


@router.get("")
def show_version(
    _: Reader, runtime: Services, request: Request, name: str, version: PathVersion
) -> Response:
    return _version_page(request, runtime, name, version)


@router.post("/promote")
def promote(
    caller: Approver,
    runtime: Services,
    request: Request,
    name: str,
    version: PathVersion,
    form: Posted,
) -> Response:
    rule = runtime.settings.require_second_approver
    with form.attempt():
        with runtime.registry_change() as connection:
            reason = form.reason()
            promotion.promote(connection, name, version, caller.name, reason, second_approver=rule)
        return see_other(ui("models", name, done="promoted"))
    return _version_page(request, runtime, name, version, form)


@router.post("/challenge")
def make_challenger(
    caller: Approver,
    runtime: Services,
    request: Request,
    name: str,
    version: PathVersion,
    form: Posted,
) -> Response:
    with form.attempt():
        with runtime.registry_change() as connection:
            promotion.set_challenger(connection, name, version, caller.name, form.reason())
        return see_other(ui("models", name, done="challenger_set"))
    return _version_page(request, runtime, name, version, form)


def _version_page(
    request: Request, runtime: Runtime, name: str, version: int, form: Form | None = None
) -> Response:
    with runtime.engine.connect() as connection:
        review = VersionReview.load(connection, name, version)
    return page(request, "version.html", form, review=review, model=review.model)
