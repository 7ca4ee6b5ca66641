"""The loans on the book, whichever version decided them: vintages, segments and fairness."""

from typing import Any

from fastapi import Request, Response

from riskplane.app.monitoring.fairness import fairness
from riskplane.app.monitoring.periodic_review import ReviewPeriod
from riskplane.app.monitoring.segments import WhichSegments, logged_categories, rule_hits, segments
from riskplane.app.monitoring.version_totals import version_totals
from riskplane.app.monitoring.vintages import WhichVintages, vintages
from riskplane.app.monitoring.window import Months
from riskplane.app.registry.versions import get_model, list_versions
from riskplane.app.web.dashboard.addresses import address, see_other
from riskplane.app.web.dashboard.forms import Asked, Form
from riskplane.app.web.dashboard.monitoring_charts import hit_rate_chart, vintage_charts
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Reader, Services
from riskplane.app.web.runtime import Runtime

router = page_router("/ui/models/{name}")


@router.get("/vintages")
def show_vintages(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    book = None
    with (
        form.attempt({"since": "Booked from", "until": "Booked to"}),
        runtime.engine.connect() as connection,
    ):
        book = vintages(connection, name, form.read(WhichVintages))
    charts = vintage_charts(book) if book else {}
    return _page(request, runtime, name, "vintages.html", form, book=book, charts=charts)


@router.get("/segments")
def show_segments(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    with runtime.engine.connect() as connection:
        categories = logged_categories(connection, name)
    found = hits = None
    with form.attempt():
        found = segments(runtime.engine, name, form.read(WhichSegments))
        hits = rule_hits(runtime.engine, name, form.read(Months))
    shown = {"found": found, "hits": hits, "chart": hits and hit_rate_chart(hits)}
    return _page(request, runtime, name, "segments.html", form, categories=categories, **shown)


@router.get("/fairness")
def show_fairness(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    found = None
    with form.attempt():
        found = fairness(runtime.engine, name, form.read(Months))
    return _page(request, runtime, name, "fairness.html", form, found=found)


@router.get("/periodic-review")
def ask_for_a_period(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    if form:
        with form.attempt():
            since, until = form.read(ReviewPeriod).days
            return see_other(address("models", name, "periodic-review", since=since, until=until))
    return _page(request, runtime, name, "period.html", form, usual=ReviewPeriod().days)


def _page(
    request: Request, runtime: Runtime, name: str, template: str, form: Form, **shown: Any
) -> Response:
    with runtime.engine.connect() as connection:
        model, versions = get_model(connection, name), list_versions(connection, name)
    held = version_totals(runtime.engine, name)
    sample = sum(one.demo_decisions for one in held), sum(one.decisions for one in held)
    return page(request, template, form, model=model, versions=versions, sample=sample, **shown)
