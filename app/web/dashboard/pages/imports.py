"""Importing a model's file."""

from fastapi import Response

from riskplane.app.datasets.store import list_datasets
from riskplane.app.jobs.imports import import_from_text, submit_import
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked
from riskplane.app.web.dashboard.rendering import SitePage, page_router
from riskplane.app.web.dependencies import Trainer
from riskplane.app.web.uploads import Uploaded
from riskplane.models.model_import.import_options import FORMATS

router = page_router("/ui/import")

_LABELS = {
    "format": "Format",
    "dataset_id": "Data set",
    "predicts": "It predicts",
    "missing": "Missing in training",
    "variable_column": "Column of variables",
    "bin_column": "Column of bins",
    "points_column": "Column of points",
    "base_points": "Base points",
}


@router.get("")
def ask_for_a_model(_: Trainer, page: SitePage, form: Asked) -> Response:
    return page.render("import.html", datasets=page.read(list_datasets), formats=FORMATS)


@router.post("")
def import_model(caller: Trainer, page: SitePage, file: Uploaded) -> Response:
    with page.form.fill(file.fields).attempt(_LABELS):
        wanted, reading = import_from_text(file.fields)
        job = submit_import(page.engine, page.settings, wanted, caller, file.path, reading)
        return see_other(ui("jobs", job.id))
    return ask_for_a_model(caller, page, page.form)
