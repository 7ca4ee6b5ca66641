"""Editing a scorecard's bins. Saving trains a new version from them."""

from fastapi import Response

from riskplane.app.common.errors import Invalid
from riskplane.app.jobs.submission import submit_job
from riskplane.app.registry.versions import get_version
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.bin_editor import BinEditor
from riskplane.app.web.dashboard.forms import Posted
from riskplane.app.web.dashboard.rendering import VersionPage, page_router
from riskplane.app.web.dependencies import BulkSlot, Trainer
from riskplane.app.workbench.card_rows import CardRows

router = page_router("/ui/models/{name}/versions/{version}/bins")


@router.get("")
def show_bins(_: Trainer, __: BulkSlot, page: VersionPage) -> Response:
    return page.render("bins.html", editor=_editor(page))


@router.post("")
def edit_or_save(caller: Trainer, _: BulkSlot, page: VersionPage, form: Posted) -> Response:
    editor = _editor(page)
    if form.text("do") == "save":
        with form.attempt():
            job = submit_job(page.engine, page.settings, editor.request(), caller)
            return see_other(ui("jobs", job.id))
    return page.render("bins.html", editor=editor)


@router.post("/redraw")
def redraw_one_field(_: Trainer, __: BulkSlot, page: VersionPage, form: Posted) -> Response:
    """Answer the page's script, which sends one field's controls after each edit."""
    editor = _editor(page, just_one=True)
    return page.render("parts/field_bins.html", editor=editor, one=editor.fields[0])


def _editor(page: VersionPage, just_one: bool = False) -> BinEditor:
    with page.engine.connect() as connection:
        rows = CardRows(connection, get_version(connection, page.name, page.version))
        sent = page.form.chosen("card", range(len(rows.names)))
        if just_one and len(sent) != 1:
            raise Invalid("The form came incomplete, so nothing was done.")
        return BinEditor(rows, page.form, sent[0] if just_one else None)
