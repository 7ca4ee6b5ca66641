"""Addresses on this site. Names are the user's text, so every segment is quoted."""

import re
from urllib.parse import quote, urlencode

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


def see_other(place: str) -> RedirectResponse:
    """The answer to a form that was accepted, so that reloading does not send it again."""
    return RedirectResponse(place, status_code=303)
