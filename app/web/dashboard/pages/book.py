"""The loans on the book, whichever version decided them: vintages, arrears, segments, fairness."""

from typing import Any

from fastapi import Response

from riskplane.app.monitoring.arrears import WhichArrears, arrears, rolls
from riskplane.app.monitoring.fairness import fairness
from riskplane.app.monitoring.periodic_review import ReviewPeriod
from riskplane.app.monitoring.segments import WhichSegments, logged_categories, rule_hits, segments
from riskplane.app.monitoring.version_totals import version_totals
from riskplane.app.monitoring.vintages import WhichVintages, vintages
from riskplane.app.monitoring.window import Months
from riskplane.app.registry.policies import definition_in_force
from riskplane.app.registry.versions import list_versions
from riskplane.app.web.dashboard.addresses import address, see_other
from riskplane.app.web.dashboard.forms import Asked
from riskplane.app.web.dashboard.monitoring_charts import hit_rate_chart, vintage_charts
from riskplane.app.web.dashboard.rendering import ModelPage, page_router
from riskplane.app.web.dependencies import Reader

router = page_router("/ui/models/{name}")


@router.get("/vintages")
def show_vintages(_: Reader, page: ModelPage, form: Asked) -> Response:
    book = None
    with form.attempt({"since": "Booked from", "until": "Booked to"}):
        book = page.read(vintages, page.name, form.read(WhichVintages))
    return _render(page, "vintages.html", book=book, charts=vintage_charts(book) if book else {})


@router.get("/arrears")
def show_arrears(_: Reader, page: ModelPage, form: Asked) -> Response:
    book = rolled = None
    with form.attempt({"since": "Months from", "until": "Months to"}):
        which = form.read(WhichArrears)
        book, rolled = page.read(arrears, page.name, which), page.read(rolls, page.name, which)
    bad_days = page.read(definition_in_force, page.name).bad_days
    return _render(page, "arrears.html", book=book, rolls=rolled, bad_days=bad_days)


@router.get("/segments")
def show_segments(_: Reader, page: ModelPage, form: Asked) -> Response:
    categories = page.read(logged_categories, page.name)
    found = hits = None
    with form.attempt():
        found = segments(page.engine, page.name, form.read(WhichSegments))
        hits = rule_hits(page.engine, page.name, form.read(Months))
    chart = hits and hit_rate_chart(hits)
    return _render(
        page, "segments.html", categories=categories, found=found, hits=hits, chart=chart
    )


@router.get("/fairness")
def show_fairness(_: Reader, page: ModelPage, form: Asked) -> Response:
    found = None
    with form.attempt():
        found = fairness(page.engine, page.name, form.read(Months))
    return _render(page, "fairness.html", found=found)


@router.get("/periodic-review")
def ask_for_a_period(_: Reader, page: ModelPage, form: Asked) -> Response:
    if form:
        with form.attempt():
            since, until = form.read(ReviewPeriod).days
            place = address("models", page.name, "periodic-review", since=since, until=until)
            return see_other(place)
    return _render(page, "period.html", usual=ReviewPeriod().days)


def _render(page: ModelPage, template: str, **shown: Any) -> Response:
    versions, held = page.read(list_versions, page.name), version_totals(page.engine, page.name)
    sample = sum(one.demo_decisions for one in held), sum(one.decisions for one in held)
    return page.render(template, versions=versions, sample=sample, **shown)
