"""A version's forecast of the losses on a book of open loans."""

from typing import Any

from fastapi import Response

from riskplane.app.datasets.store import list_datasets
from riskplane.app.registry.versions import get_version
from riskplane.app.web.api.workbench import forecast_each_loan
from riskplane.app.web.dashboard.curve_charts import loss_chart
from riskplane.app.web.dashboard.forms import Asked, Form
from riskplane.app.web.dashboard.rendering import VersionPage, page_router
from riskplane.app.web.dependencies import BulkSlot, Reader
from riskplane.app.workbench.forecast import ForecastOptions, Scenario, forecast

router = page_router("/ui/models/{name}/versions/{version}")

_SCENARIOS, _ARREARS = range(3), (1, 30, 60, 90)
_LABELS = {
    "dataset_id": "Open loans",
    "balance_column": "Balance column",
    "apr_column": "Rate column",
    "arrears_column": "Days past due column",
    "arrears_multipliers": "Multipliers by days past due",
    "scenarios": "Scenarios",
    "weight": "Weight",
    "default_multiplier": "Default multiplier",
}


@router.get("/forecast")
def show_forecast(caller: Reader, slot: BulkSlot, page: VersionPage, form: Asked) -> Response:
    result = None
    with form.attempt(_LABELS):
        if form.filled("download"):
            return forecast_each_loan(
                caller, slot, page.runtime, page.name, page.version, _options(form)
            )
        if form.filled("dataset_id"):
            result = forecast(page.engine, page.settings, page.name, page.version, _options(form))
    return page.render(
        "forecast.html",
        version=page.read(get_version, page.name, page.version),
        datasets=page.read(list_datasets),
        scenario_rows=_SCENARIOS,
        arrears=_ARREARS,
        result=result,
        chart=result and loss_chart(result),
    )


def _options(form: Form) -> ForecastOptions:
    options: dict[str, Any] = form.filled(*ForecastOptions.model_fields)
    rows = [{part: form.text(f"{part}.{n}") for part in Scenario.model_fields} for n in _SCENARIOS]
    options["scenarios"] = [row for row in rows if any(row.values())]
    options["arrears_multipliers"] = {
        days: text for days in _ARREARS if (text := form.text(f"from.{days}").strip())
    }
    return ForecastOptions.model_validate(options)
