"""Scoring a file."""

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders

from riskplane.app.web.api.scoring import score_file
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_choice import VersionChoice
from riskplane.app.web.dependencies import Reader, Scoring, Services
from riskplane.app.web.uploads import Uploaded

router = page_router("/ui/models/{name}")


@router.get("/score-file")
def ask_for_a_portfolio(_: Reader, runtime: Services, request: Request, name: str) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, Form())
    return page(request, "score_file.html", model=choice.model, choice=choice)


@router.post("/score-file")
def score_a_portfolio(
    caller: Scoring, _: Reader, runtime: Services, request: Request, file: Uploaded
) -> Response:
    """Answer a repeat from the decision log, since the scored file itself is not kept."""
    if request.state.submission:
        MutableHeaders(scope=request.scope)["idempotency-key"] = request.state.submission
    return score_file(caller, runtime, Request(request.scope), file)
