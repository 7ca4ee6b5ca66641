"""Whether a model still works: traffic, drift and back-tests, over any days."""

from datetime import timedelta

from fastapi import Response

from riskplane.app import demo, monitoring
from riskplane.app.common.request_values import Days
from riskplane.app.db.tables import now
from riskplane.app.registry.policies import performance_window
from riskplane.app.retraining.datasets import make_datasets
from riskplane.app.web.api.monitoring import Scope
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.forms import Asked, Posted
from riskplane.app.web.dashboard.monitoring_charts import traffic_charts
from riskplane.app.web.dashboard.rendering import ModelPage, page_router
from riskplane.app.web.dependencies import BulkSlot, Reader, Trainer

router = page_router("/ui/models/{name}")


@router.get("/monitoring")
def show_monitoring(_: Reader, page: ModelPage, form: Asked) -> Response:
    choice, report = page.choice, None
    with form.attempt():
        scope = form.read(Scope)
        report = monitoring.report(page.engine, page.name, choice.number, scope.since, scope.until)
    today = now().date()
    return page.render(
        "monitoring.html",
        choice=choice,
        report=report,
        demo_model=demo.MODEL,
        charts=traffic_charts(report.days if report else []),
        recent=report and _recent_alerts_missed_by(report, page),
        starts={f"{days} days": today - timedelta(days=days - 1) for days in (7, 30, 90)},
    )


def _recent_alerts_missed_by(
    report: monitoring.Report, page: ModelPage
) -> monitoring.Health | None:
    """Return the Overview's alerts that are lost in the whole history, so that the pages agree."""
    if report.since or report.until or report.version != page.choice.model.live_version:
        return None
    health = monitoring.health(page.engine, report.model)
    shown = {(alert.kind, alert.subject) for alert in report.alerts}
    missed = [alert for alert in health.alerts if (alert.kind, alert.subject) not in shown]
    return health.model_copy(update={"alerts": missed}) if missed else None


@router.get("/datasets")
def ask_for_days(_: Reader, page: ModelPage) -> Response:
    return page.render("retrain.html", window=page.read(performance_window, page.name))


@router.post("/datasets")
def make(caller: Trainer, _: BulkSlot, page: ModelPage, form: Posted) -> Response:
    with form.attempt({"since": "Decided from", "until": "Decided to"}):
        made = make_datasets(page.engine, page.settings, page.name, form.read(Days), caller.name)
        return see_other(ui("datasets", made.id))
    return ask_for_days(caller, page)
