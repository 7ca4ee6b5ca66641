"""What every request passes through: identity, size limit, errors, request id, log and metrics.

It is plain ASGI because it stands in front of /score, where `BaseHTTPMiddleware` would triple the
cost of a request.
"""

import logging
import random
import re
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from riskplane.app.common import observability
from riskplane.app.common.errors import (
    DATABASE_DOWN,
    InternalError,
    Invalid,
    Refusal,
    as_refusal,
    database_fault,
)
from riskplane.app.web.access import Headers, identify
from riskplane.app.web.body_limits import limit_body
from riskplane.app.web.problems import problem
from riskplane.app.web.runtime import Runtime

log = logging.getLogger("riskplane.requests")

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"})
# Logged at debug level when they succeed. Every decision is in the decision log already.
_FREQUENT_ROUTES = frozenset({"/score", "/healthz", "/readyz", "/metrics", "/jobs/{job_id}"})


class Gate:
    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._app = app
        self._runtime = runtime

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        headers: Headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        request_id = (
            given.decode()
            if given and _REQUEST_ID.fullmatch(given)
            else f"{random.getrandbits(64):016x}"
        )
        observability.request_id.set(request_id)
        status = 0

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            scope["state"]["caller"] = await identify(self._runtime, scope, headers)
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise Invalid("The address holds a NUL character.")
            await self._app(
                scope, limit_body(self._runtime.settings, scope, headers, receive), answer
            )
        except ClientDisconnect:
            status = status or 499
        except Exception as error:
            if status:
                raise  # The answer has begun, so only a broken connection can show the failure.
            await problem(scope, _explain(error, request_id))(scope, receive, answer)
        finally:
            _observe(scope, status, time.perf_counter() - started)


def _explain(error: Exception, request_id: str) -> Refusal:
    if isinstance(error, DATABASE_DOWN):
        log.warning("The database failed", extra={"fields": {"error": database_fault(error)}})
    refusal = as_refusal(error)
    if refusal is not None:
        return refusal
    log.exception("A request failed")
    return InternalError(
        f"Something went wrong on our side. The log has it as request {request_id}."
    )


def _observe(scope: Scope, status: int, seconds: float) -> None:
    # Only the route's pattern is logged, since the address can hold an applicant's reference.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    observability.request_seconds(method, route, status).observe(seconds)
    level = logging.DEBUG if status < 400 and route in _FREQUENT_ROUTES else logging.INFO
    if log.isEnabledFor(level):
        caller = scope["state"].get("caller")
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1e3, 1)}
        log.log(level, "Request", extra={"fields": fields | {"caller": caller and caller.name}})
