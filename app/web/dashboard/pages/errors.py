"""A refusal, for someone in a browser."""

from http import HTTPStatus

from fastapi import Request, Response

from riskplane.app.web.dashboard.addresses import HOME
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
        return sign_in_form(request, _way_back(request), status=status)
    heading = _HEADINGS.get(status, HTTPStatus(status).phrase)
    if detail == HTTPStatus.NOT_FOUND.phrase:
        detail = "There is no page at this address."
    return page(request, "error.html", status=status, code=status, heading=heading, detail=detail)


def _way_back(request: Request) -> str:
    """The address as it was sent, since a decoded `?` or `#` in a name would cut it short."""
    if request.method != "GET":
        return HOME
    path, query = request.scope["raw_path"], request.scope["query_string"]
    return (path + b"?" + query if query else path).decode("latin-1")
