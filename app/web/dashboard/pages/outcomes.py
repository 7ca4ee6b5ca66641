"""Uploading outcomes."""

from fastapi import Request, Response

from riskplane.app.registry.versions import get_model
from riskplane.app.web.api.outcomes import upload_outcomes
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Reader, Scoring, Services
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.uploads import Uploaded

router = page_router("/ui/models/{name}")


@router.get("/outcomes")
def ask_for_outcomes(_: Reader, runtime: Services, request: Request, name: str) -> Response:
    return _outcomes_page(request, runtime, name)


@router.post("/outcomes")
def record_outcomes(
    caller: Scoring, _: Reader, runtime: Services, request: Request, name: str, file: Uploaded
) -> Response:
    form = Form(file.fields)
    with form.attempt():
        # No redirect is needed: sending the same outcomes again changes nothing.
        recorded = upload_outcomes(caller, file).recorded
        return _outcomes_page(request, runtime, name, recorded=recorded)
    return _outcomes_page(request, runtime, name, form)


def _outcomes_page(
    request: Request,
    runtime: Runtime,
    name: str,
    form: Form | None = None,
    recorded: int | None = None,
) -> Response:
    with runtime.engine.connect() as connection:
        model = get_model(connection, name)
    return page(request, "outcomes.html", form, model=model, recorded=recorded)
