"""Saying what the target's values mean, and starting a job."""

import json
from collections.abc import Collection, Sequence

from fastapi import Request, Response

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import find_dataset, get_dataset, list_datasets
from riskplane.app.jobs.preview import Preview, preview_roles
from riskplane.app.jobs.records import Job, get_job
from riskplane.app.jobs.submission import submit_job
from riskplane.app.registry.versions import list_models
from riskplane.app.retraining.next_job import options_for
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.pages.datasets import profile_page
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.training_again import filled_form
from riskplane.app.web.dashboard.training_form import TrainingForm, training_form
from riskplane.app.web.dependencies import BulkSlot, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.models.catalog import algorithms_for
from riskplane.models.outputs import DEFAULT
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.specification import TrainingSpec

router = page_router("/ui")

_ANALYSIS_CONTROLS = (
    "target",
    "bad",
    "left_out",
    "common_codes",
    "weight_column",
    "weights_are",
    "population_default_rate",
)
_CHECKED_AGAINST_ROWS = ("bins", "monotone", "date_column", "group_column")
_LABELS = {"name": "Model name", "other": "Other options"}


@router.get("/datasets/{dataset_id}/train")
def ask_for_options(
    _: Trainer, __: BulkSlot, runtime: Services, request: Request, dataset_id: str, asked: Asked
) -> Response:
    with asked.attempt():
        training = training_form(runtime.engine, dataset_id, asked)
        if not asked.filled("analysed"):
            return _options_page(request, runtime, training)
        form = _started_from_the_analysis(training, asked)
        preview = preview_roles(runtime.engine, dataset_id, training.table_options(form))
        return _options_page(request, runtime, training, form, preview)
    return profile_page(request, runtime, dataset_id, asked)


@router.post("/datasets/{dataset_id}/train")
def train(
    caller: Trainer, _: BulkSlot, runtime: Services, request: Request, dataset_id: str, form: Posted
) -> Response:
    training = training_form(runtime.engine, dataset_id, form)
    preview = None
    with form.attempt(_LABELS):
        preview = preview_roles(runtime.engine, dataset_id, training.table_options(form))
        if not form.text("preview"):
            wanted = training.request(form)
            training.require_as_shown(form, preview)
            job = submit_job(runtime.engine, runtime.settings, wanted, caller)
            return see_other(ui("jobs", job.id))
    return _options_page(request, runtime, training, form, preview)


@router.get("/jobs/{job_id}/again")
def train_again(
    _: Trainer, __: BulkSlot, runtime: Services, request: Request, job_id: str, asked: Asked
) -> Response:
    """Show a job's options. If `dataset` is blank or the job's is erased, first ask for one."""
    with runtime.engine.connect() as connection:
        job = get_job(connection, job_id)
        is_erased = find_dataset(connection, job.dataset_id) is None
    if dataset_id := asked.text("dataset", "" if is_erased else job.dataset_id):
        with asked.attempt():
            return _page_of_job(request, runtime, job, TrainingSpec(**job.options), dataset_id)
    with runtime.engine.connect() as connection:
        datasets = list_datasets(connection)
    return page(request, "train_again.html", asked, job=job, datasets=datasets, is_erased=is_erased)


@router.get("/datasets/{dataset_id}/again")
def train_again_on_the_log(
    _: Trainer, __: BulkSlot, runtime: Services, request: Request, dataset_id: str
) -> Response:
    form = Form()
    with form.attempt():
        with runtime.engine.connect() as connection:
            job, spec = options_for(connection, dataset_id)
        return _page_of_job(request, runtime, job, spec, dataset_id)
    return profile_page(request, runtime, dataset_id, form)


def _preview(
    runtime: Runtime, dataset_id: str, spec: TrainingSpec, without: Collection[str] = ()
) -> Preview:
    options = spec.model_dump(include=TableOptions.model_fields.keys() - {*without})
    return preview_roles(runtime.engine, dataset_id, TableOptions(**options))


def _page_of_job(
    request: Request, runtime: Runtime, job: Job, spec: TrainingSpec, dataset_id: str
) -> Response:
    trial = Form()
    with trial.attempt():
        preview = _preview(runtime, dataset_id, spec)
    if trial.refusal:  # Still show the form, which is where to correct an empty bin, say.
        preview = _preview(runtime, dataset_id, spec, without=_CHECKED_AGAINST_ROWS)
    target = [column.name for column in preview.columns].index(spec.target)
    chosen = Form([("target", str(target)), ("kind", spec.output.kind)])
    training = training_form(runtime.engine, dataset_id, chosen)
    form = filled_form(training, job.model, spec, preview)
    form.refusal = trial.refusal
    adapted = spec != TrainingSpec(**job.options)
    return _options_page(request, runtime, training, form, preview, job, adapted)


def _started_from_the_analysis(training: TrainingForm, asked: Form) -> Form:
    if not (kept := asked.chosen("kept", training.columns)):
        raise Invalid("Tick at least one column to train with.")
    texts = {name: asked.texts(name) for name in _ANALYSIS_CONTROLS}
    other = json.dumps({"include": kept}, ensure_ascii=False)
    return Form.of(texts | {"algorithms": [*DEFAULT.algorithms], "other": [other]})


def _options_page(
    request: Request,
    runtime: Runtime,
    training: TrainingForm,
    form: Form | None = None,
    preview: Preview | None = None,
    earlier_job: Job | None = None,
    adapted: bool = False,
) -> Response:
    """Options that were refused have no preview, so the page falls back on the target alone."""
    bare = TableOptions(target=training.target)
    preview = preview or preview_roles(runtime.engine, training.dataset_id, bare)
    with runtime.engine.connect() as connection:
        dataset = get_dataset(connection, training.dataset_id)
        models, datasets = list_models(connection), list_datasets(connection)
    usual, able = training.output.algorithms, algorithms_for(training.output)
    return page(
        request,
        "train.html",
        form,
        training=training,
        dataset=dataset,
        preview=preview,
        changed_uses=training.changed_uses(form) if form else {},
        models=models,
        datasets=datasets,
        algorithms=_in_order(
            dict.fromkeys([*usual, *able]), form.texts("algorithms") if form else []
        ),
        usual_algorithms=usual,
        earlier_job=earlier_job,
        adapted=adapted,
        second_approver=runtime.settings.require_second_approver,
    )


def _in_order(offered: Collection[str], ticked: Sequence[str]) -> list[str]:
    """Keep the ticked algorithms in their order, since the page's order numbers the versions."""
    next_ticked = (key for key in dict.fromkeys(ticked) if key in offered)
    return [next(next_ticked) if key in ticked else key for key in offered]
