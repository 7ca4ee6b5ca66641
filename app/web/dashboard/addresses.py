"""Addresses on this site, redirects to them, and the flash message that a redirect carries.

A flash message travels in a cookie for one page alone, which deletes it. So it is shown once,
by whichever process answers, and no address that is kept or shared can claim a success.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Literal
from urllib.parse import quote, unquote, urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

HOME = "/models"

# Browsers read a backslash as a slash and drop tabs and line breaks, and `//x` is another site.
_ON_THIS_SITE = re.compile(r"/(?!/)[!-\[\]-~]*")
COOKIE = "riskplane_message"

_LIFETIME_SECONDS = 60  # it has only to outlast the redirect
_MOST_BYTES = 1_500  # a browser drops a cookie of over 4,096 bytes, and says nothing

Tone = Literal["good", "warn", "bad"]


def address(*segments: object, **query: object) -> str:
    """Return a path with every segment quoted, and without the parameters that are None."""
    path = "".join("/" + quote(str(segment), safe="") for segment in segments)
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def ui(*segments: object, **query: object) -> str:
    return address("ui", *segments, **query)


def on_this_site(wanted: str) -> str:
    """Return `wanted`, or the home page if `wanted` could redirect to another site."""
    return wanted if _ON_THIS_SITE.fullmatch(wanted) else HOME


def way_back(request: Request) -> str:
    """Return this page's address or, for a posted form, that of the page that held the form."""
    if request.method != "GET":
        _, slash, rest = request.headers.get("referer", "").partition("://")[2].partition("/")
        return on_this_site(slash + rest)
    # Use the raw path, since a decoded `?` or `#` in a name would cut it short.
    path, query = request.scope["raw_path"], request.scope["query_string"]
    return on_this_site((path + b"?" + query if query else path).decode("latin-1"))


def see_other(place: str) -> RedirectResponse:
    """Redirect after an accepted form, so that reloading does not post it again."""
    return RedirectResponse(place, status_code=303)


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


def flash_message(request: Request) -> Message | None:
    """Return the flash message for this page, if there is one."""
    try:
        message = Message.model_validate_json(urlsafe_b64decode(request.cookies[COOKIE] + "=="))
    except (KeyError, ValueError):
        return None
    return message if request.method == "GET" and message.path == request.scope["path"] else None
