"""Uploading a table, reading its profile, analysing its columns, and erasing it."""

from fastapi import Request, Response

from riskplane.app.datasets import store
from riskplane.app.datasets.members import log_source
from riskplane.app.db.scrubbing import NOT_COMPLETE
from riskplane.app.web.api.datasets import upload_dataset
from riskplane.app.web.dashboard.addresses import done, see_other, ui
from riskplane.app.web.dashboard.formats import counted
from riskplane.app.web.dashboard.forms import Asked, Form, Posted, numbers_listed
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.training_form import TrainingForm, training_form
from riskplane.app.web.dependencies import BulkSlot, Eraser, Reader, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.uploads import Uploaded
from riskplane.app.workbench.analysis import AnalysisOptions, analyse_dataset

router = page_router("/ui/datasets")


@router.get("")
def list_datasets(_: Reader, runtime: Services, request: Request) -> Response:
    return _listing(request, runtime)


@router.post("")
def upload(caller: Trainer, runtime: Services, request: Request, file: Uploaded) -> Response:
    form = Form(file.fields)
    with form.attempt():
        return see_other(ui("datasets", upload_dataset(caller, file).id))
    return _listing(request, runtime, form)


@router.get("/{dataset_id}")
def show_profile(_: Reader, runtime: Services, request: Request, dataset_id: str) -> Response:
    return profile_page(request, runtime, dataset_id)


@router.post("/{dataset_id}/erase")
def erase(
    caller: Eraser, runtime: Services, request: Request, dataset_id: str, form: Posted
) -> Response:
    with form.attempt():
        with runtime.engine.connect() as connection:
            dataset = store.get_dataset(connection, dataset_id)
        is_complete = store.erase_dataset(runtime.engine, dataset_id, caller.name, form.reason())
        rows = counted(dataset.rows, "row")
        text = f"The data set is erased: “{dataset.name or dataset.id}”, {rows}."
        if is_complete:
            return done(ui("datasets"), text)
        return done(ui("datasets"), f"{text} {NOT_COMPLETE}", "warn")
    return profile_page(request, runtime, dataset_id, form)


@router.get("/{dataset_id}/analysis")
def show_analysis(
    _: Reader, __: BulkSlot, runtime: Services, request: Request, dataset_id: str, asked: Asked
) -> Response:
    outcome = analysis = None
    with asked.attempt({"special_codes": "Special codes of every number"}):
        outcome = training_form(runtime.engine, dataset_id, asked)
        if asked.filled("bad"):
            options = _options(outcome, asked)
            analysis = analyse_dataset(runtime.engine, runtime.settings, dataset_id, options)
    if outcome is None:
        return profile_page(request, runtime, dataset_id, asked)
    with runtime.engine.connect() as connection:
        dataset = store.get_dataset(connection, dataset_id)
    return page(
        request, "analysis.html", asked, dataset=dataset, outcome=outcome, analysis=analysis
    )


def profile_page(
    request: Request, runtime: Runtime, dataset_id: str, form: Form | None = None
) -> Response:
    with runtime.engine.connect() as connection:
        dataset = store.get_dataset(connection, dataset_id)
        source = log_source(connection, dataset_id)
    return page(request, "dataset.html", form, dataset=dataset, source=source)


def _listing(request: Request, runtime: Runtime, form: Form | None = None) -> Response:
    with runtime.engine.connect() as connection:
        datasets = store.list_datasets(connection)
    return page(request, "datasets.html", form, datasets=datasets, settings=runtime.settings)


def _options(outcome: TrainingForm, asked: Form) -> AnalysisOptions:
    values = list(outcome.value_rows)
    columns = {
        key: name
        for key in ("date_column", "weight_column")
        for name in asked.chosen(key, outcome.columns)
    }
    return AnalysisOptions.model_validate(
        {
            "target": outcome.target,
            "bad_label": asked.chosen("bad", values),
            "indeterminate_label": asked.chosen("left_out", values),
            "special_codes": numbers_listed(asked.text("common_codes")),
            **columns,
            **asked.filled("weights_are", "population_default_rate"),
        }
    )
