"""What the API's routes share: strict JSON, OpenAPI bodies, HEAD requests and common answers."""

import re
from collections.abc import Callable, Coroutine
from inspect import iscoroutinefunction
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute, iter_route_contexts
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from riskplane.app.common.request_values import parse_json
from riskplane.app.registry.proposals import Proposal

FILE_BODY = {
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
    "multipart/form-data": {
        "schema": {
            "type": "object",
            "properties": {"file": {"type": "string", "format": "binary"}},
            "required": ["file"],
        }
    },
}

DOCUMENTED_BODIES: list[type[BaseModel]] = []
"""Bodies that a route reads for itself, whose schemas the OpenAPI document must still hold."""

OR_PROPOSED: dict[int | str, dict[str, Any]] = {
    202: {"model": Proposal, "description": "It is proposed, and waits for approval."}
}


async def whole_body(request: Request) -> bytes:
    """Read the body as `Request.body` does, without the cost of its asynchronous generator."""
    pieces = []
    while (message := await request.receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
    raise ClientDisconnect


class JsonText(Response):
    """A response whose body is already JSON. It skips the set-up of `Response`, for speed."""

    status_code = 200
    background = None

    def __init__(self, text: str) -> None:
        self.body = text.encode()
        length = (b"content-length", b"%d" % len(self.body))
        self.raw_headers = [length, (b"content-type", b"application/json")]


def attachment(file_name: str) -> dict[str, str]:
    """Return the header that makes a browser save the answer. The name may be a user's text."""
    return {"Content-Disposition": f"attachment; {named_file(file_name)}"}


def named_file(file_name: str) -> str:
    """Return the parameters of Content-Disposition. curl reads only the first, which is ASCII."""
    # A leading dot would hide the file, and a leading hyphen would make it a command's option.
    plain = re.sub(r"[^A-Za-z0-9._-]+", "_", file_name).lstrip(".-")
    return f"filename=\"{plain}\"; filename*=UTF-8''{quote(file_name, safe='')}"


class _StrictRequest(Request):
    async def json(self) -> Any:
        return parse_json(await self.body())


class _StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if _takes_only_the_request(self.endpoint) and not self.dependencies:
            return self.endpoint
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            if self.body_field:  # The body can only be JSON, whatever `curl -d` calls it.
                MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(_StrictRequest(request.scope, request.receive))

        return handle_strictly


def _takes_only_the_request(endpoint: Callable[..., Any]) -> bool:
    """Return whether the endpoint can skip FastAPI's dependencies and serialisation."""
    plain = {"request": Request, "return": Response}
    return iscoroutinefunction(endpoint) and endpoint.__annotations__ == plain


def make_router(tag: str) -> APIRouter:
    """Return a strict router. Its functions' names are the operation ids in OpenAPI."""
    return APIRouter(
        tags=[tag], route_class=_StrictRoute, generate_unique_id_function=attrgetter("name")
    )


def documented_body(shape: type[BaseModel] | None = None, **content: Any) -> dict[str, Any]:
    """Return `openapi_extra` for a route that reads its own body: JSON of `shape`, or `content`."""
    if shape is not None:
        DOCUMENTED_BODIES.append(shape)
        reference = {"$ref": f"#/components/schemas/{shape.__name__}"}
        content = {"application/json": {"schema": reference}, **content}
    return {"requestBody": {"required": True, "content": content}}


class HeadAsGet:
    """Middleware that answers HEAD with the status and headers of the answer to GET."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "HEAD":
            await self._app(scope, receive, send)
            return

        async def send_head(message: Message) -> None:
            if message["type"] == "http.response.start":
                await send(message)
                await send({"type": "http.response.body"})  # This also stops a streamed export.

        as_get = {**scope, "method": "GET"}  # The server needs the original to frame the answer.
        try:
            await self._app(as_get, receive, send_head)
        finally:
            scope["route"] = as_get.get("route")


def allowed_methods(request: Request) -> str:
    """List the methods of every route at this address. Starlette names only the first route's."""
    methods = {
        method
        for route in iter_route_contexts(request.app.routes)
        if route.path_regex.match(request.scope["path"])
        for method in route.methods or ["GET"]  # A folder of static files declares none.
    }
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


def proposed(proposal: Proposal) -> Response:
    return Response(proposal.model_dump_json(), 202, media_type="application/json")
