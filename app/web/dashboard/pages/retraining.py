"""Making a data set of the log."""

from fastapi import Request, Response

from riskplane.app.common.days import Days
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_model
from riskplane.app.retraining.making import make_datasets
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Form, Posted
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import BulkSlot, Reader, Services, Trainer
from riskplane.app.web.runtime import Runtime

router = page_router("/ui/models/{name}")


@router.get("/datasets")
def ask_for_days(_: Reader, runtime: Services, request: Request, name: str) -> Response:
    return _days_page(request, runtime, name)


@router.post("/datasets")
def make(
    caller: Trainer, _: BulkSlot, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt({"since": "Decided from", "until": "Decided to"}):
        made = make_datasets(runtime.engine, runtime.settings, name, form.read(Days), caller.name)
        return see_other(ui("datasets", made.id))
    return _days_page(request, runtime, name, form)


def _days_page(request: Request, runtime: Runtime, name: str, form: Form | None = None) -> Response:
    with runtime.engine.connect() as connection:
        model, policy = get_model(connection, name), get_policy(connection, name).policy
    window = policy.performance_window_months
    return page(request, "retrain.html", form, model=model, window=window)
