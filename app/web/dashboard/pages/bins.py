"""Editing a scorecard's bins. Saving trains a new version from them."""

from fastapi import Request, Response

from riskplane.app.common.errors import Invalid
from riskplane.app.jobs.submission import submit_job
from riskplane.app.registry.versions import get_version
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.bin_editor import BinEditor
from riskplane.app.web.dashboard.forms import Form, Posted
from riskplane.app.web.dashboard.rendering import model_page, page, page_router
from riskplane.app.web.dependencies import BulkSlot, PathVersion, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.app.workbench.card_rows import CardRows

router = page_router("/ui/models/{name}/versions/{version}/bins")


@router.get("")
def show_bins(
    _: Trainer, __: BulkSlot, runtime: Services, request: Request, name: str, version: PathVersion
) -> Response:
    return model_page(request, name, "bins.html", editor=_editor(runtime, name, version, Form()))


@router.post("")
def edit_or_save(
    caller: Trainer,
    _: BulkSlot,
    runtime: Services,
    request: Request,
    name: str,
    version: PathVersion,
    form: Posted,
) -> Response:
    editor = _editor(runtime, name, version, form)
    if form.text("do") == "save":
        with form.attempt():
            job = submit_job(runtime.engine, runtime.settings, editor.request(), caller)
            return see_other(ui("jobs", job.id))
    return model_page(request, name, "bins.html", form, editor=editor)


@router.post("/redraw")
def redraw_one_field(
    _: Trainer,
    __: BulkSlot,
    runtime: Services,
    request: Request,
    name: str,
    version: PathVersion,
    form: Posted,
) -> Response:
    """Answer the page's script, which sends one field's controls after each edit."""
    editor = _editor(runtime, name, version, form, just_one=True)
    return page(request, "parts/field_bins.html", form, editor=editor, one=editor.fields[0])


def _editor(
    runtime: Runtime, name: str, number: int, form: Form, just_one: bool = False
) -> BinEditor:
    with runtime.engine.connect() as connection:
        rows = CardRows(connection, get_version(connection, name, number))
        sent = form.chosen("card", range(len(rows.names)))
        if just_one and len(sent) != 1:
            raise Invalid("The form came incomplete, so nothing was done.")
        return BinEditor(rows, form, sent[0] if just_one else None)
