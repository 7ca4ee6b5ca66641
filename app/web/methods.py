"""What RFC 9110 asks of methods, and FastAPI leaves out: HEAD, and a whole `Allow` header."""

from fastapi import Request
from fastapi.routing import iter_route_contexts
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class HeadAsGet:
    """Answers HEAD with the head of the answer to GET."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "HEAD":
            await self._app(scope, receive, send)
            return

        async def send_head(message: Message) -> None:
            if message["type"] == "http.response.start":
                await send(message)
                await send({"type": "http.response.body"})  # which also stops a streamed export

        as_get = {**scope, "method": "GET"}  # a copy: the server frames the answer by its own
        try:
            await self._app(as_get, receive, send_head)
        finally:
            scope["route"] = as_get.get("route")


def allowed_methods(request: Request) -> str:
    """Those of every route at this address. The router would name only its first route's."""
    methods = {
        method
        for route in iter_route_contexts(request.app.routes)
        if route.path_regex.match(request.scope["path"])
        for method in route.methods or ["GET"]  # a folder of static files declares none
    }
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))
