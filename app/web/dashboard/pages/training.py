"""Saying what the target's values mean, and starting a job."""

from fastapi import Request, Response

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import get_dataset, load_table
from riskplane.app.jobs.preview import Preview, preview_roles
from riskplane.app.jobs.submission import submit_job
from riskplane.app.registry.versions import list_models
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.pages.datasets import profile_page
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.training_form import TrainingForm
from riskplane.app.web.dependencies import BulkSlot, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.models.catalog import CATALOG, DEFAULTS, RATING_DEFAULTS
from riskplane.models.features.labels import as_text
from riskplane.models.features.options import TableOptions

router = page_router("/ui/datasets/{dataset_id}/train")

_MOST_TARGET_VALUES = 100
_LABELS = {"name": "Model name"}


@router.get("")
def ask_for_options(
    _: Trainer, __: BulkSlot, runtime: Services, request: Request, dataset_id: str, asked: Asked
) -> Response:
    with asked.attempt():
        return _options_page(request, runtime, _training_form(runtime, dataset_id, asked))
    return profile_page(request, runtime, dataset_id, asked)


@router.post("")
def train(
    caller: Trainer, _: BulkSlot, runtime: Services, request: Request, dataset_id: str, form: Posted
) -> Response:
    training = _training_form(runtime, dataset_id, form)
    preview = None
    with form.attempt(_LABELS):
        preview = preview_roles(runtime.engine, dataset_id, training.table_options(form))
        if not form.text("preview"):
            wanted = training.request(form)
            training.require_as_shown(form, preview)
            job = submit_job(runtime.engine, runtime.settings, wanted, caller)
            return see_other(ui("jobs", job.id))
    return _options_page(request, runtime, training, form, preview)


def _training_form(runtime: Runtime, dataset_id: str, form: Form) -> TrainingForm:
    with runtime.engine.connect() as connection:
        columns = get_dataset(connection, dataset_id).columns
        if not (chosen := form.chosen("target", columns)):
            raise Invalid("Choose the column that holds the outcome.")
        target = chosen[0]
        if not 2 <= target.distinct <= _MOST_TARGET_VALUES:
            raise Invalid(
                f"The outcome needs from 2 to {_MOST_TARGET_VALUES} different values, "
                f"and {target.name!r} has {target.distinct:,}."
            )
        values = load_table(connection, dataset_id, only=[target.name]).frame.to_series()
    counts = as_text(values).drop_nulls().value_counts(name=f"{target.name} rows").rows()
    return TrainingForm(
        dataset_id=dataset_id,
        columns=[column.name for column in columns],
        target=target.name,
        # Ties are broken by name, since the form refers to a value by its position.
        value_rows=dict(sorted(counts, key=lambda count: (-count[1], count[0]))),
        is_rating=form.text("kind") == "rating",
    )


def _options_page(
    request: Request,
    runtime: Runtime,
    training: TrainingForm,
    form: Form | None = None,
    preview: Preview | None = None,
) -> Response:
    """Options that were refused have no preview, so the page falls back on the target alone."""
    bare = TableOptions(target=training.target)
    preview = preview or preview_roles(runtime.engine, training.dataset_id, bare)
    with runtime.engine.connect() as connection:
        dataset = get_dataset(connection, training.dataset_id)
        models = list_models(connection)
    return page(
        request,
        "train.html",
        form,
        training=training,
        dataset=dataset,
        preview=preview,
        changed_uses=training.changed_uses(form) if form else {},
        models=models,
        algorithms=[key for key in CATALOG if CATALOG[key].rates or not training.is_rating],
        usual_algorithms=RATING_DEFAULTS if training.is_rating else DEFAULTS,
        second_approver=runtime.settings.require_second_approver,
    )
