"""Errors as RFC 9457 problem JSON, or as a page for a browser."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import Scope

from riskplane.app.common.errors import as_refusal, invalid_fields
from riskplane.app.web.dashboard import error_page, wants_page
from riskplane.app.web.routing import allowed_methods

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(
    scope: Scope, status: int, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    request = Request(scope)
    detail = detail.encode(errors="replace").decode()  # it may quote text that is not Unicode
    if wants_page(request):
        response = error_page(request, status, detail)
    else:
        body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
        response = Response(body.model_dump_json(), status, media_type=MEDIA_TYPE)
    response.headers.update({**_HEADERS.get(status, {}), **(headers or {})})
    return response


async def framework_problem(request: Request, error: Exception) -> Response:
    """For the errors that FastAPI raises itself. Ours go up to the gate."""
    if isinstance(error, RequestValidationError):
        return problem(request.scope, 422, str(invalid_fields(error.errors())))
    assert isinstance(error, HTTPException)
    if error.__cause__ and as_refusal(error.__cause__):  # it wraps whatever reading a body raises
        raise error.__cause__
    if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        allowed = allowed_methods(request)
        return problem(request.scope, 405, f"This address takes {allowed}.", {"Allow": allowed})
    return problem(request.scope, error.status_code, error.detail, error.headers)
