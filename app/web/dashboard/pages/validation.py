"""A version on newer applicants: testing it there, and recalibrating it on their outcomes."""

from fastapi import Request, Response

from riskplane.app.datasets.store import list_datasets
from riskplane.app.jobs.recalibration import RecalibrationOptions, submit_recalibration
from riskplane.app.registry.versions import get_version
from riskplane.app.simulation.schemas import WhichRows
from riskplane.app.web.dashboard.acting_once import TOKEN
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.rendering import model_page, page_router
from riskplane.app.web.dashboard.simulation_form import LABELS, chosen_rows
from riskplane.app.web.dependencies import BulkSlot, PathVersion, Reader, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.app.workbench.validation import Validated, validate

router = page_router("/ui/models/{name}/versions/{version}")


@router.get("/validate")
def show_validation(
    _: Reader,
    __: BulkSlot,
    runtime: Services,
    request: Request,
    name: str,
    version: PathVersion,
    form: Asked,
) -> Response:
    result = None
    if form.filled("run"):
        with form.attempt(LABELS):
            rows = WhichRows.model_validate(chosen_rows(form))
            result = validate(runtime.engine, runtime.settings, name, version, rows)
    return _page(request, runtime, name, version, form, result)


@router.post("/validate")
def start_validation(
    _: Reader, request: Request, name: str, version: PathVersion, form: Posted
) -> Response:
    """Put the choices in the address, so that the result can be reloaded, kept and shared."""
    choices = {key: text for key, text in form.fields if key not in (TOKEN, "reason")}
    return see_other(
        ui("models", name, "versions", version, "validate", **choices | {"run": "yes"})
    )


@router.post("/recalibrate")
def recalibrate(
    caller: Trainer,
    runtime: Services,
    request: Request,
    name: str,
    version: PathVersion,
    form: Posted,
) -> Response:
    with form.attempt(LABELS):
        how = form.filled("keep_slope", "reason")
        options = RecalibrationOptions.model_validate(chosen_rows(form) | how)
        job = submit_recalibration(runtime.engine, runtime.settings, name, version, options, caller)
        return see_other(ui("jobs", job.id))
    return _page(request, runtime, name, version, form)


def _page(
    request: Request,
    runtime: Runtime,
    name: str,
    number: int,
    form: Form,
    result: Validated | None = None,
) -> Response:
    with runtime.engine.connect() as connection:
        version, datasets = get_version(connection, name, number), list_datasets(connection)
    return model_page(
        request, name, "validate.html", form, version=version, datasets=datasets, result=result
    )
