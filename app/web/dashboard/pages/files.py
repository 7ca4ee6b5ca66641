"""Scoring a file. The form goes straight to `POST /score/file`."""

from fastapi import Request, Response

from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_choice import VersionChoice
from riskplane.app.web.dependencies import Reader, Services

router = page_router("/ui/models/{name}")


@router.get("/score-file")
def ask_for_a_portfolio(_: Reader, runtime: Services, request: Request, name: str) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, Form())
    return page(request, "score_file.html", model=choice.model, choice=choice)
