"""One version, and the forms that put it live or in shadow."""

from functools import partial

from fastapi import Request, Response

from riskplane.app.registry import promotion
from riskplane.app.registry.expectations import revision
from riskplane.app.web.dashboard.forms import Form, Posted
from riskplane.app.web.dashboard.policy_edits import change_live
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_review import VersionReview
from riskplane.app.web.dependencies import Approver, PathVersion, Reader, Services
from riskplane.app.web.runtime import Runtime
from riskplane.models.exporting.dialects import DIALECTS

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
    with form.attempt():
        act = partial(
            promotion.make_live,
            name=name,
            number=version,
            actor=caller.name,
            second_approver=runtime.settings.require_second_approver,
            change_control=runtime.settings.change_control,
        )
        return change_live(request, runtime, name, form, act)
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
        act = partial(promotion.set_challenger, name=name, number=version, actor=caller.name)
        return change_live(request, runtime, name, form, act)
    return _version_page(request, runtime, name, version, form)


def _version_page(
    request: Request, runtime: Runtime, name: str, version: int, form: Form | None = None
) -> Response:
    with runtime.engine.connect() as connection:
        seen = revision(connection, name)
        review = VersionReview.load(connection, name, version)
    return page(
        request,
        "version.html",
        form,
        review=review,
        model=review.model,
        revision=seen,
        dialects={key: dialect.label for key, dialect in DIALECTS.items()},
    )
