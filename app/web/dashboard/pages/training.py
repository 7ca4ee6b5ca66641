"""Saying what the target's values mean, and starting a job."""

import json
from collections.abc import Collection, Sequence

from fastapi import Response

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import find_dataset, get_dataset, list_datasets
from riskplane.app.jobs.preview import Preview, preview_roles
from riskplane.app.jobs.records import Job, get_job
from riskplane.app.jobs.submission import submit_job
from riskplane.app.registry.versions import list_models
from riskplane.app.retraining.next_job import options_for
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.pages.datasets import show_profile
from riskplane.app.web.dashboard.rendering import Page, SitePage, page_router
from riskplane.app.web.dashboard.training_again import filled_form
from riskplane.app.web.dashboard.training_form import TrainingForm, training_form
from riskplane.app.web.dependencies import BulkSlot, Trainer
from riskplane.models.catalog import algorithms_for
from riskplane.models.definition import DefaultDefinition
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
    caller: Trainer, _: BulkSlot, page: SitePage, dataset_id: str, asked: Asked
) -> Response:
    with asked.attempt():
        training = training_form(page.engine, dataset_id, asked)
        if not asked.filled("analysed"):
            return _render(page, training, Form())
        form = _started_from_the_analysis(training, asked)
        preview = preview_roles(page.engine, dataset_id, training.table_options(form))
        return _render(page, training, form, preview)
    return show_profile(caller, page, dataset_id)


@router.post("/datasets/{dataset_id}/train")
def train(caller: Trainer, _: BulkSlot, page: SitePage, dataset_id: str, form: Posted) -> Response:
    training = training_form(page.engine, dataset_id, form)
    preview = None
    with form.attempt(_LABELS):
        preview = preview_roles(page.engine, dataset_id, training.table_options(form))
        if not form.text("preview"):
            wanted = training.request(form)
            training.require_as_shown(form, preview)
            return see_other(ui("jobs", submit_job(page.engine, page.settings, wanted, caller).id))
    return _render(page, training, form, preview)


@router.get("/jobs/{job_id}/again")
def train_again(_: Trainer, __: BulkSlot, page: SitePage, job_id: str, asked: Asked) -> Response:
    """Show a job's options. If `dataset` is blank or the job's is erased, first ask for one."""
    job = page.read(get_job, job_id)
    is_erased = page.read(find_dataset, job.dataset_id) is None
    if dataset_id := asked.text("dataset", "" if is_erased else job.dataset_id):
        with asked.attempt():
            return _render_job(page, dataset_id, job, TrainingSpec(**job.options))
    datasets = page.read(list_datasets)
    return page.render("train_again.html", job=job, datasets=datasets, is_erased=is_erased)


@router.get("/datasets/{dataset_id}/again")
def train_on_the_log(caller: Trainer, _: BulkSlot, page: SitePage, dataset_id: str) -> Response:
    with page.form.attempt():
        return _render_job(page, dataset_id, *page.read(options_for, dataset_id))
    return show_profile(caller, page, dataset_id)


@router.get("/datasets/{dataset_id}/ready")
def train_on_a_sample(caller: Trainer, _: BulkSlot, page: SitePage, dataset_id: str) -> Response:
    with page.form.attempt():
        if not (origin := page.read(get_dataset, dataset_id).sample):
            raise Invalid("This is not a sample that was made from a loan history.")
        outcome = origin.outcome_options
        spec = TrainingSpec(
            **outcome,
            definition=origin.definition_of(outcome["target"], outcome.get("lifetime")),
            date_column=origin.date_column,
        )
        return _render_job(page, dataset_id, None, spec)
    return show_profile(caller, page, dataset_id)


def _render_job(page: SitePage, dataset_id: str, job: Job | None, spec: TrainingSpec) -> Response:
    options, trial = spec.model_dump(include=set(TableOptions.model_fields)), Form()
    with trial.attempt():
        preview = preview_roles(page.engine, dataset_id, TableOptions(**options))
    if trial.refusal:  # Still show the form, which is where to correct an empty bin, say.
        safe = {key: value for key, value in options.items() if key not in _CHECKED_AGAINST_ROWS}
        preview = preview_roles(page.engine, dataset_id, TableOptions(**safe))
    target = [column.name for column in preview.columns].index(spec.target)
    chosen = Form([("target", str(target)), ("kind", spec.output.kind)])
    training = training_form(page.engine, dataset_id, chosen)
    form = filled_form(training, job.model if job else "", spec, preview)
    form.refusal = trial.refusal
    adapted = job is not None and spec != TrainingSpec(**job.options)
    is_ready = job is None and not form.refusal
    return _render(
        page, training, form, preview, job, adapted, spec.definition if is_ready else None
    )


def _started_from_the_analysis(training: TrainingForm, asked: Form) -> Form:
    if not (kept := asked.chosen("kept", training.columns)):
        raise Invalid("Tick at least one column to train with.")
    texts = {name: asked.texts(name) for name in _ANALYSIS_CONTROLS}
    other = json.dumps({"include": kept}, ensure_ascii=False)
    return Form.of(texts | {"algorithms": [*DEFAULT.algorithms], "other": [other]})


def _render(
    page: SitePage,
    training: TrainingForm,
    form: Form,
    preview: Preview | None = None,
    earlier_job: Job | None = None,
    adapted: bool = False,
    ready_definition: DefaultDefinition | None = None,
) -> Response:
    """Options that were refused have no preview, so the page falls back on the target alone."""
    bare = TableOptions(target=training.target, **training.fixed_options)
    preview = preview or preview_roles(page.engine, training.dataset_id, bare)
    usual, able = training.output.algorithms, algorithms_for(training.output)
    return Page(page.request, form).render(
        "train.html",
        training=training,
        dataset=page.read(get_dataset, training.dataset_id),
        preview=preview,
        changed_uses=training.changed_uses(form),
        models=page.read(list_models),
        datasets=page.read(list_datasets),
        algorithms=_in_order(dict.fromkeys([*usual, *able]), form.texts("algorithms")),
        usual_algorithms=usual,
        earlier_job=earlier_job,
        adapted=adapted,
        ready_definition=ready_definition,
    )


def _in_order(offered: Collection[str], ticked: Sequence[str]) -> list[str]:
    """Keep the ticked algorithms in their order, since the page's order numbers the versions."""
    next_ticked = (key for key in dict.fromkeys(ticked) if key in offered)
    return [next(next_ticked) if key in ticked else key for key in offered]
