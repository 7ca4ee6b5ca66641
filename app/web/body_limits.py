"""How large a request's body may be, and how slowly it may arrive."""

import asyncio
import time

from starlette.types import Message, Receive, Scope

from riskplane.app.common.errors import TimedOut, TooLarge
from riskplane.app.settings import Settings
from riskplane.app.web.access import Headers

BODY_ARRIVED = "body_arrived"
"""A key of the request's state, set by the server. A body that is all here needs no timer."""

_FILE_PATHS = frozenset({"/datasets", "/score/file", "/outcomes/file"})
_BATCH_PATHS = frozenset({"/score/batch", "/outcomes"})


def limit_body(settings: Settings, scope: Scope, headers: Headers, receive: Receive) -> Receive:
    """Wrap `receive` in the size and speed limits. A body declared too large is refused at once."""
    setting = _limiting_setting(scope["path"], headers)
    limit: int = getattr(settings, setting)
    if int(headers.get(b"content-length", 0)) > limit:
        raise _too_large(setting, limit)
    received, finished, seconds_left = 0, False, settings.body_timeout_seconds

    async def watched() -> Message:
        nonlocal received, finished, seconds_left
        if finished or BODY_ARRIVED in scope["state"]:
            message = await receive()
        else:
            message, seconds_left = await _receive_in_time(receive, seconds_left, settings)
        received += len(message.get("body", b""))
        finished = not message.get("more_body")
        if received > limit:
            raise _too_large(setting, limit)
        return message

    return watched


async def _receive_in_time(
    receive: Receive, seconds_left: float, settings: Settings
) -> tuple[Message, float]:
    """Return the body's next part, and how many seconds the part after it may take.

    Waiting uses up the time left, and bytes earn it back at the minimum rate. So a sender that
    stalls or trickles cannot keep its connection, or a bulk slot.
    """
    started = time.monotonic()
    try:
        async with asyncio.timeout(seconds_left):
            message = await receive()
    except TimeoutError:
        raise TimedOut(
            "The body stopped arriving, or came at less than "
            f"{settings.min_bytes_per_second:,} bytes a second (RISKPLANE_MIN_BYTES_PER_SECOND)."
        ) from None
    earned = len(message.get("body", b"")) / settings.min_bytes_per_second
    waited = time.monotonic() - started
    return message, min(seconds_left - waited + earned, settings.body_timeout_seconds)


def _limiting_setting(path: str, headers: Headers) -> str:
    is_form = headers.get(b"content-type", b"").startswith(b"multipart/")
    is_model = path.startswith("/models/") and path.endswith("/import")
    if path in _FILE_PATHS or is_model or (is_form and path.startswith(("/train", "/ui/"))):
        return "max_upload_bytes"
    return "max_batch_bytes" if path in _BATCH_PATHS else "max_body_bytes"


def _too_large(setting: str, limit: int) -> TooLarge:
    return TooLarge(
        f"The body is larger than the limit of {limit:,} bytes (RISKPLANE_{setting.upper()})."
    )
