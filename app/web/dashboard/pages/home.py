"""Every model, with its live version and its health."""

from fastapi import Request, Response

from riskplane.app import monitoring
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.jobs.records import get_job, unfinished_jobs
from riskplane.app.registry.versions import list_models, list_versions
from riskplane.app.web.dashboard.addresses import HOME, see_other, ui
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Anyone
from riskplane.app.web.runtime import Runtime

router = page_router()

_GRAVEST_FIRST = ("unknown", "alert", "healthy", "quiet", "not_live")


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
