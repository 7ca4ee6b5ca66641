"""A refusal, for someone in a browser."""

from http import HTTPStatus

from fastapi import Request, Response

from riskplane.app.common.errors import Unauthorized
from riskplane.app.web.dashboard.addresses import way_back
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.pages.sign_in import sign_in_form
from riskplane.app.web.dashboard.rendering import page

_HEADINGS = {
    403: "Not allowed",
    404: "Not found",
    409: "That cannot be done now",
    413: "Too large",
    422: "That could not be used",
    500: "Something went wrong",
    503: "Not available just now",
}


def error_page(request: Request, status: int, detail: str) -> Response:
    if status == HTTPStatus.UNAUTHORIZED:
        form = Form()
        if request.method == "POST":
            form.refusal = Unauthorized(
                "Your session had ended, so nothing was done. Sign in, and send the form again."
            )
        return sign_in_form(request, way_back(request), form, status)
    heading = _HEADINGS.get(status, HTTPStatus(status).phrase)
    if detail == HTTPStatus.NOT_FOUND.phrase:
        detail = "There is no page at this address."
    return page(request, "error.html", status=status, code=status, heading=heading, detail=detail)
