"""Whether a model still works: traffic, drift and back-tests, over any days."""

from datetime import timedelta

from fastapi import Request, Response

from riskplane.app import demo, monitoring
from riskplane.app.common.request_values import Days
from riskplane.app.db.tables import now
from riskplane.app.registry.policies import performance_window
from riskplane.app.registry.versions import get_model
from riskplane.app.retraining.datasets import make_datasets
from riskplane.app.web.api.monitoring import Scope
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Form, Posted, VersionChoice
from riskplane.app.web.dashboard.monitoring_charts import traffic_charts
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import BulkSlot, Reader, Services, Trainer
from riskplane.app.web.runtime import Runtime

router = page_router("/ui/models/{name}")


@router.get("/monitoring")
def show_monitoring(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, form)
    report = None
    with form.attempt():
        scope = form.read(Scope)
        report = monitoring.report(runtime.engine, name, choice.number, scope.since, scope.until)
    today = now().date()
    return page(
        request,
        "monitoring.html",
        form,
        model=choice.model,
        choice=choice,
        report=report,
        demo_model=demo.MODEL,
        charts=traffic_charts(report.days if report else []),
        recent=report and _recent_alerts_missed_by(report, runtime, choice),
        starts={f"{days} days": today - timedelta(days=days - 1) for days in (7, 30, 90)},
    )


def _recent_alerts_missed_by(
    report: monitoring.Report, runtime: Runtime, choice: VersionChoice
) -> monitoring.Health | None:
    """Return the overview's alerts that are lost in the whole history, so that the pages agree."""
    if report.since or report.until or report.version != choice.model.live_version:
        return None
    health = monitoring.health(runtime.engine, report.model)
    shown = {(alert.kind, alert.subject) for alert in report.alerts}
    missed = [alert for alert in health.alerts if (alert.kind, alert.subject) not in shown]
    return health.model_copy(update={"alerts": missed}) if missed else None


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
        model, window = get_model(connection, name), performance_window(connection, name)
    return page(request, "retrain.html", form, model=model, window=window)
