"""Uploading a table, reading its profile, and erasing it."""

from fastapi import Request, Response

from riskplane.app.datasets import store
from riskplane.app.datasets.members import log_source
from riskplane.app.web.api.datasets import upload_dataset
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.formats import counted
from riskplane.app.web.dashboard.forms import Form, Posted
from riskplane.app.web.dashboard.messages import done
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Eraser, Reader, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.uploads import Uploaded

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
        store.erase_dataset(runtime.engine, dataset_id, caller.name, form.reason())
        rows = counted(dataset.rows, "row")
        return done(
            ui("datasets"), f"The data set is erased: “{dataset.name or dataset.id}”, {rows}."
        )
    return profile_page(request, runtime, dataset_id, form)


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
