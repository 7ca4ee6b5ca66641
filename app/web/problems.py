"""Errors as RFC 9457 problem JSON, or as a page for a browser."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import Scope

from riskplane.app.common.errors import (
    MethodNotAllowed,
    NotFound,
    Refusal,
    as_refusal,
    invalid_fields,
)
from riskplane.app.web.dashboard.pages.site import error_page, wants_page
from riskplane.app.web.routing import allowed_methods
from riskplane.models.errors import ErrorCode

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, for a person. Its wording may change.")
    code: ErrorCode = Field(description="The kind of error, for a program to act on.")
    field: str | None = Field(description="The option that it is about, such as `rules.2.when`.")


def problem(scope: Scope, refusal: Refusal, headers: Mapping[str, str] | None = None) -> Response:
    request, status = Request(scope), refusal.status
    detail, field = _valid_unicode(str(refusal)), refusal.field and _valid_unicode(refusal.field)
    if wants_page(request):
        response = error_page(request, status, detail)
    else:
        title = HTTPStatus(status).phrase
        body = Problem(title=title, status=status, detail=detail, code=refusal.code, field=field)
        response = Response(body.model_dump_json(), status, media_type=MEDIA_TYPE)
    response.headers.update({**_HEADERS.get(status, {}), **(headers or {})})
    return response


async def framework_problem(request: Request, error: Exception) -> Response:
    """Answer an error that FastAPI raised itself. Our own errors go up to the gate."""
    if isinstance(error, RequestValidationError):
        return problem(request.scope, invalid_fields(error.errors(), skip=1))
    assert isinstance(error, HTTPException)
    if error.__cause__ and as_refusal(error.__cause__):  # it wraps whatever reading a body raises
        raise error.__cause__
    if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        allowed = allowed_methods(request)
        refusal = MethodNotAllowed(f"This address takes {allowed}.")
        return problem(request.scope, refusal, {"Allow": allowed})
    if error.status_code == HTTPStatus.NOT_FOUND:
        return problem(request.scope, NotFound("There is no page at this address."))
    return problem(request.scope, Refusal(error.detail))  # The body could not be parsed.


def _valid_unicode(text: str) -> str:
    """Replace lone surrogates, which text quoted from a request may hold."""
    return text.encode(errors="replace").decode()
