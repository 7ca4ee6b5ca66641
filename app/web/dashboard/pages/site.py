"""The pages that belong to no model: the home page, signing in, errors and the API reference."""

from http import HTTPStatus

from fastapi import Request, Response

from riskplane.app import demo, monitoring
from riskplane.app.auth import sessions
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Unauthorized
from riskplane.app.jobs.records import get_job, unfinished_jobs
from riskplane.app.registry.versions import list_models, list_versions
from riskplane.app.web.dashboard.addresses import HOME, done, on_this_site, see_other, ui, way_back
from riskplane.app.web.dashboard.demo_tour import demo_tour
from riskplane.app.web.dashboard.forms import Form, Posted
from riskplane.app.web.dashboard.rendering import Page, SitePage, page_router
from riskplane.app.web.dependencies import Anyone

router = page_router()

_GRAVEST_FIRST = ("unknown", "alert", "healthy", "quiet", "not_live")
_HEADINGS = {
    403: "Not allowed",
    404: "Not found",
    409: "That cannot be done now",
    413: "Too large",
    422: "That could not be used",
    500: "Something went wrong",
    503: "Not available just now",
}


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


@router.get("/")
def go_home(_: Anyone) -> Response:
    return see_other(HOME)


def home(caller: Caller, request: Request) -> Response:
    if not caller.may(Permission.READ):  # an underwriter, whose home is the queue
        return see_other(ui("reviews"))
    page = Page(request, Form())
    with page.engine.connect() as connection:
        models = list_models(connection)
        versions = {model.name: list_versions(connection, model.name) for model in models}
        jobs = [get_job(connection, job_id) for job_id in unfinished_jobs(connection)]
        tour = demo_tour(connection) if demo.MODEL in versions else {}
    health = {model.name: monitoring.health(page.engine, model.name) for model in models}
    models.sort(key=lambda model: _GRAVEST_FIRST.index(health[model.name].status))
    return page.render(
        "models.html", models=models, versions=versions, health=health, jobs=jobs, tour=tour
    )


@router.get("/docs")
def show_api_docs(_: Anyone, page: SitePage) -> Response:
    return page.render("api_docs.html")


@router.get("/sign-in")
def ask_to_sign_in(page: SitePage) -> Response:
    if page.runtime.is_open:
        return page.render("no_keys.html")
    place = on_this_site(page.request.query_params.get("next", HOME))
    return page.render("sign_in.html", way_back=place)


@router.post("/sign-in")
def sign_in(page: SitePage, form: Posted) -> Response:
    place = on_this_site(form.text("next"))
    with form.attempt():
        token = sessions.sign_in(page.engine, form.text("key").strip())
        return signed_in(page, token, place)
    return page.render("sign_in.html", way_back=place)


def signed_in(page: Page, token: str, place: str) -> Response:
    response = see_other(place)
    response.set_cookie(
        sessions.COOKIE,
        token,
        max_age=int(sessions.LIFETIME.total_seconds()),
        httponly=True,
        samesite="lax",  # A link from an email or a ticket then opens signed in.
        secure=page.is_over_tls,
    )
    return response


@router.post("/ui/sign-out")
def sign_out(page: SitePage) -> Response:
    sessions.sign_out(page.engine, page.request.cookies.get(sessions.COOKIE, ""))
    response = done("/sign-in", "You are signed out.")
    response.delete_cookie(sessions.COOKIE)
    return response


def error_page(request: Request, status: int, detail: str) -> Response:
    page = Page(request, Form())
    if status == HTTPStatus.UNAUTHORIZED:
        if request.method == "POST":
            page.form.refusal = Unauthorized(
                "Your session had ended, so nothing was done. Sign in, and send the form again."
            )
        return page.render("sign_in.html", status, way_back=way_back(request))
    heading = _HEADINGS.get(status, HTTPStatus(status).phrase)
    return page.render("error.html", status, code=status, heading=heading, detail=detail)
