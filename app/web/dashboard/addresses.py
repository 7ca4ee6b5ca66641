"""Addresses on this site. Names are the user's text, so every segment is quoted."""

import re
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import RedirectResponse

HOME = "/models"

# Browsers read a backslash as a slash and drop tabs and line breaks, and `//x` is another site.
_ON_THIS_SITE = re.compile(r"/(?!/)[!-\[\]-~]*")


def address(*segments: object, **query: object) -> str:
    """Parameters that are None are left out."""
    path = "".join("/" + quote(str(segment), safe="") for segment in segments)
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def ui(*segments: object, **query: object) -> str:
    return address("ui", *segments, **query)


def on_this_site(wanted: str) -> str:
    """`wanted` if it cannot lead elsewhere, and otherwise the home page."""
    return wanted if _ON_THIS_SITE.fullmatch(wanted) else HOME


def way_back(request: Request) -> str:
    """The address that shows this page again. For a form that was posted, the page that held it."""
    if request.method != "GET":
        _, slash, rest = request.headers.get("referer", "").partition("://")[2].partition("/")
        return on_this_site(slash + rest)
    # As it was sent, since a decoded `?` or `#` in a name would cut it short.
    path, query = request.scope["raw_path"], request.scope["query_string"]
    return on_this_site((path + b"?" + query if query else path).decode("latin-1"))


def see_other(place: str) -> RedirectResponse:
    """The answer to a form that was accepted, so that reloading does not send it again."""
    return RedirectResponse(place, status_code=303)
