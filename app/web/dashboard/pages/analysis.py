"""A data set's columns against its outcome, from which the training form can start."""

from fastapi import Request, Response

from riskplane.app.datasets.store import get_dataset
from riskplane.app.web.dashboard.forms import Asked, Form, numbers_listed
from riskplane.app.web.dashboard.pages.datasets import profile_page
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.training_form import TrainingForm, training_form
from riskplane.app.web.dependencies import BulkSlot, Reader, Services
from riskplane.app.workbench.analysis import AnalysisOptions, analyse_dataset

router = page_router("/ui/datasets")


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
        dataset = get_dataset(connection, dataset_id)
    return page(
        request, "analysis.html", asked, dataset=dataset, outcome=outcome, analysis=analysis
    )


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
