"""A version on newer applicants: testing it there, and recalibrating it on their outcomes."""

from fastapi import Response

from riskplane.app.datasets.store import list_datasets
from riskplane.app.jobs.recalibration import RecalibrationOptions, submit_recalibration
from riskplane.app.registry.versions import get_version
from riskplane.app.simulation.schemas import WhichRows
from riskplane.app.web.dashboard.acting_once import TOKEN
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Posted
from riskplane.app.web.dashboard.rendering import VersionPage, page_router
from riskplane.app.web.dashboard.simulation_form import LABELS, chosen_rows
from riskplane.app.web.dependencies import BulkSlot, Reader, Trainer
from riskplane.app.workbench.validation import Validated, validate

router = page_router("/ui/models/{name}/versions/{version}")


@router.get("/validate")
def show_validation(_: Reader, __: BulkSlot, page: VersionPage, form: Asked) -> Response:
    result = None
    if form.filled("run"):
        with form.attempt(LABELS):
            rows = WhichRows.model_validate(chosen_rows(form))
            result = validate(page.engine, page.settings, page.name, page.version, rows)
    return _render(page, result)


@router.post("/validate")
def start_validation(_: Reader, page: VersionPage, form: Posted) -> Response:
    """Put the choices in the address, so that the result can be reloaded, kept and shared."""
    choices = {key: text for key, text in form.fields if key not in (TOKEN, "reason")}
    return see_other(page.address("versions", page.version, "validate", **choices | {"run": "yes"}))


@router.post("/recalibrate")
def recalibrate(caller: Trainer, page: VersionPage, form: Posted) -> Response:
    with form.attempt(LABELS):
        how = form.filled("keep_slope", "reason")
        options = RecalibrationOptions.model_validate(chosen_rows(form) | how)
        job = submit_recalibration(
            page.engine, page.settings, page.name, page.version, options, caller
        )
        return see_other(ui("jobs", job.id))
    return _render(page)


def _render(page: VersionPage, result: Validated | None = None) -> Response:
    version, datasets = page.read(get_version, page.name, page.version), page.read(list_datasets)
    return page.render("validate.html", version=version, datasets=datasets, result=result)
