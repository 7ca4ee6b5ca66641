"""Importing a model's file."""

from fastapi import Request, Response

from riskplane.app.datasets.store import list_datasets
from riskplane.app.jobs.imports import import_from_text, submit_import
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Form
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Services, Trainer
from riskplane.app.web.runtime import Runtime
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
def ask_for_a_model(_: Trainer, runtime: Services, request: Request, asked: Asked) -> Response:
    return _form(request, runtime, asked)


@router.post("")
def import_model(caller: Trainer, runtime: Services, request: Request, file: Uploaded) -> Response:
    form = Form(file.fields)
    with form.attempt(_LABELS):
        wanted, reading = import_from_text(file.fields)
        job = submit_import(runtime.engine, runtime.settings, wanted, caller, file.path, reading)
        return see_other(ui("jobs", job.id))
    return _form(request, runtime, form)


def _form(request: Request, runtime: Runtime, form: Form) -> Response:
    with runtime.engine.connect() as connection:
        datasets = list_datasets(connection)
    return page(request, "import.html", form, datasets=datasets, formats=FORMATS)
