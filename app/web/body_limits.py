"""How large a request's body may be."""

from starlette.types import Message, Receive, Scope

from riskplane.app.errors import TooLarge
from riskplane.app.settings import Settings
from riskplane.app.web.access import Headers

_FILE_PATHS = frozenset({"/datasets", "/score/file", "/outcomes/file"})
_BATCH_PATHS = frozenset({"/score/batch", "/outcomes"})


def limit_body(settings: Settings, scope: Scope, headers: Headers, receive: Receive) -> Receive:
    """Refuses a body that is declared too large at once, and any other as it passes the limit."""
    setting = _setting(scope["path"], headers)
    limit: int = getattr(settings, setting)
    if b"content-length" in headers and b"transfer-encoding" not in headers:
        if int(headers[b"content-length"]) > limit:
            raise _too_large(setting, limit)
        return receive  # the server delivers no more than was declared
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise _too_large(setting, limit)
        return message

    return counted


def _setting(path: str, headers: Headers) -> str:
    is_form = headers.get(b"content-type", b"").startswith(b"multipart/")
    if path in _FILE_PATHS or (is_form and path.startswith(("/train", "/ui/"))):
        return "max_upload_bytes"
    return "max_batch_bytes" if path in _BATCH_PATHS else "max_body_bytes"


def _too_large(setting: str, limit: int) -> TooLarge:
    return TooLarge(
        f"The body is larger than the limit of {limit:,} bytes (RISKPLANE_{setting.upper()})."
    )
