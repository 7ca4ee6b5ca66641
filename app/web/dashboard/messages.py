"""What an action has to say on the page that it leads to.

The message travels in a cookie for that page alone, which the page deletes. So it is shown once,
by whichever process answers, and no address that is kept or shared can claim a success.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Literal
from urllib.parse import unquote, urlsplit

from fastapi import Request, Response
from pydantic import BaseModel

from riskplane.app.web.dashboard.addresses import see_other

COOKIE = "riskplane_message"

_LIFETIME_SECONDS = 60  # it has only to outlast the redirect
_MOST_BYTES = 1_500  # a browser drops a cookie of over 4,096 bytes, and says nothing

Tone = Literal["good", "warn", "bad"]


class Message(BaseModel):
    path: str
    text: str
    tone: Tone


class Done(Response):
    """The answer to a form that acted. It keeps its message, for a repeat of that form."""

    def __init__(self, response: Response, place: str, text: str, tone: Tone) -> None:
        super().__init__(response.body, response.status_code, response.headers)
        self.headers.setdefault("location", place)  # A browser follows it only in a redirect.
        if len(encoded := text.encode(errors="replace")) > _MOST_BYTES:
            text = encoded[:_MOST_BYTES].decode(errors="ignore") + "…"
        self.message = Message(path=unquote(urlsplit(place).path), text=text, tone=tone)


def done(place: str, text: str, tone: Tone = "good") -> Response:
    """Answer a form that was accepted: go to `place`, and say there what happened."""
    response = Done(see_other(place), place, text, tone)
    content = urlsafe_b64encode(response.message.model_dump_json().encode()).decode().rstrip("=")
    response.set_cookie(COOKIE, content, _LIFETIME_SECONDS, httponly=True, samesite="strict")
    return response


def waiting(request: Request) -> Message | None:
    """The message for this page, if there is one."""
    try:
        message = Message.model_validate_json(urlsafe_b64decode(request.cookies[COOKIE] + "=="))
    except (KeyError, ValueError):
        return None
    return message if request.method == "GET" and message.path == request.scope["path"] else None
