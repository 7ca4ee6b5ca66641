"""The pages that belong to no model: the overview, signing in, errors and the API reference."""

from http import HTTPStatus

from fastapi import Request, Response

from riskplane.app import monitoring
from riskplane.app.auth import sessions
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Unauthorized
from riskplane.app.jobs.records import get_job, unfinished_jobs
from riskplane.app.registry.versions import list_models, list_versions
from riskplane.app.web.dashboard.addresses import HOME, done, on_this_site, see_other, ui, way_back
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Anyone, Services
from riskplane.app.web.runtime import Runtime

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


@router.get("/")
def go_home(_: Anyone) -> Response:
    return see_other(HOME)


def overview(request: Request, runtime: Runtime, caller: Caller) -> Response:
    if not caller.may(Permission.READ):  # an underwriter, whose home is the queue
        return see_other(ui("reviews"))
    with runtime.engine.connect() as connection:
        models = list_models(connection)
        versions = {model.name: list_versions(connection, model.name) for model in models}
        jobs = [get_job(connection, job_id) for job_id in unfinished_jobs(connection)]
    health = {model.name: monitoring.health(runtime.engine, model.name) for model in models}
    models.sort(key=lambda model: _GRAVEST_FIRST.index(health[model.name].status))
    return page(
        request,
        "overview.html",
        viewer=caller,
        models=models,
        versions=versions,
        health=health,
        jobs=jobs,
    )


@router.get("/docs")
def show_api_docs(_: Anyone, request: Request) -> Response:
    return page(request, "api_docs.html")


def sign_in_form(
    request: Request, way_back: str, form: Form | None = None, status: int = 200
) -> Response:
    return page(request, "sign_in.html", form, status, way_back=on_this_site(way_back))


@router.get("/sign-in")
def ask_for_a_key(runtime: Services, request: Request, asked: Asked) -> Response:
    if not runtime.keys.required:
        return page(request, "no_keys.html")
    return sign_in_form(request, asked.text("next", HOME))


@router.post("/sign-in")
def sign_in(runtime: Services, request: Request, form: Posted) -> Response:
    with form.attempt():
        token = sessions.sign_in(runtime.engine, form.text("key").strip())
        response = see_other(on_this_site(form.text("next")))
        response.set_cookie(
            sessions.COOKIE,
            token,
            max_age=int(sessions.LIFETIME.total_seconds()),
            httponly=True,
            samesite="lax",  # A link from an email or a ticket then opens signed in.
            secure=request.url.scheme == "https",
        )
        return response
    return sign_in_form(request, form.text("next"), form)


@router.post("/ui/sign-out")
def sign_out(runtime: Services, request: Request) -> Response:
    sessions.sign_out(runtime.engine, request.cookies.get(sessions.COOKIE, ""))
    response = done("/sign-in", "You are signed out.")
    response.delete_cookie(sessions.COOKIE)
    return response


def error_page(request: Request, status: int, detail: str) -> Response:
    if status == HTTPStatus.UNAUTHORIZED:
        form = Form()
        if request.method == "POST":
            form.refusal = Unauthorized(
                "Your session had ended, so nothing was done. Sign in, and send the form again."
            )
        return sign_in_form(request, way_back(request), form, status)
    heading = _HEADINGS.get(status, HTTPStatus(status).phrase)
    return page(request, "error.html", status=status, code=status, heading=heading, detail=detail)
