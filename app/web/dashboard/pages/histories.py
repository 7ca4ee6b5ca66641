"""From a loan history and its applications to a sample."""

from typing import Any

from fastapi import Response

from riskplane.app.datasets.store import get_dataset, list_datasets
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Posted
from riskplane.app.web.dashboard.history_form import LABELS, HistoryForm, maturity_charts
from riskplane.app.web.dashboard.rendering import Page, SitePage, page_router
from riskplane.app.web.dependencies import BulkSlot, Reader, Trainer
from riskplane.app.workbench.histories import AnalysisRequest, SampleRequest, analyse, make_sample

router = page_router("/ui/datasets/{dataset_id}/history")


@router.get("")
def show_history(_: Reader, __: BulkSlot, page: SitePage, dataset_id: str, ___: Asked) -> Response:
    return _render(page, HistoryForm(page.engine, page.read(get_dataset, dataset_id), page.form))


@router.post("")
def sample(caller: Trainer, _: BulkSlot, page: SitePage, dataset_id: str, form: Posted) -> Response:
    history = HistoryForm(page.engine, page.read(get_dataset, dataset_id), form)
    with form.attempt(LABELS):
        request = SampleRequest(**history.request())
        made = make_sample(page.engine, page.settings, request, caller.name)
        return see_other(ui("datasets", made.id))
    return _render(page, history)


def _render(page: Page, history: HistoryForm) -> Response:
    analysis = None
    questions: dict[str, Any] = dict.fromkeys(("arrears", "statuses", "applications"))
    with page.form.attempt(LABELS):
        questions = {name: getattr(history, name) for name in questions}
        if history.is_answered:
            request = history.request()
            definition = request.pop("definition", None)
            wanted = AnalysisRequest(**request)
            with page.form.attempt(LABELS):  # A faulty definition must not hide its own controls.
                wanted = AnalysisRequest(**request, definition=definition)
            analysis = analyse(page.engine, page.settings, wanted)
    return page.render(
        "history.html",
        history=history,
        dataset=history.dataset,
        datasets=page.read(list_datasets),
        analysis=analysis,
        charts=analysis and maturity_charts(analysis.maturity),
        **questions,
    )
