"""How large a request's body may be, and how long it may stall."""

import asyncio

from starlette.types import Message, Receive, Scope

from riskplane.app.common.errors import TimedOut, TooLarge
from riskplane.app.settings import Settings
from riskplane.app.web.access import Headers

BODY_ARRIVED = "body_arrived"
"""A key of the request's state, set by the server. A body that is all here needs no timer."""

_FILE_PATHS = frozenset({"/datasets", "/score/file", "/outcomes/file"})
_BATCH_PATHS = frozenset({"/score/batch", "/outcomes"})


def limit_body(settings: Settings, scope: Scope, headers: Headers, receive: Receive) -> Receive:
    """Refuses a body that is declared too large at once, and any other as it passes the limit."""
    setting = _setting(scope["path"], headers)
    limit: int = getattr(settings, setting)
    if int(headers.get(b"content-length", 0)) > limit:
        raise _too_large(setting, limit)
    received, finished = 0, False

    async def watched() -> Message:
        nonlocal received, finished
        if finished or BODY_ARRIVED in scope["state"]:
            message = await receive()
        else:
            message = await _in_time(receive, settings.body_timeout_seconds)
        received += len(message.get("body", b""))
        finished = not message.get("more_body")
        if received > limit:
            raise _too_large(setting, limit)
        return message

    return watched


async def _in_time(receive: Receive, seconds: float) -> Message:
    """A sender that stalls would hold its connection, or a bulk slot, for good."""
    try:
        async with asyncio.timeout(seconds):
            return await receive()
    except TimeoutError:
        raise TimedOut("The rest of the body did not arrive.") from None


def _setting(path: str, headers: Headers) -> str:
    is_form = headers.get(b"content-type", b"").startswith(b"multipart/")
    is_model = path.startswith("/models/") and path.endswith("/import")
    if path in _FILE_PATHS or is_model or (is_form and path.startswith(("/train", "/ui/"))):
        return "max_upload_bytes"
    return "max_batch_bytes" if path in _BATCH_PATHS else "max_body_bytes"


def _too_large(setting: str, limit: int) -> TooLarge:
    return TooLarge(
        f"The body is larger than the limit of {limit:,} bytes (RISKPLANE_{setting.upper()})."
    )
