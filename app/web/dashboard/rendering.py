"""Turning a template into a page, under headers that let it load nothing but our own files."""

import base64
import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from riskplane.app.auth.roles import LOCAL, Permission
from riskplane.app.decisions.channels import is_real_traffic
from riskplane.app.registry.versions import get_model
from riskplane.app.web.dashboard import addresses, formats, labels
from riskplane.app.web.dashboard.acting_once import PageRoute, with_tokens
from riskplane.app.web.dashboard.forms import Form

STATIC = Path(__file__).with_name("static")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    # Under `no-referrer` a form's Origin is `null`, which the gate would refuse as cross-site.
    "Referrer-Policy": "same-origin",
}
_STYLE = "".join(
    (STATIC / sheet).read_text("utf-8") for sheet in ("content.css", "charts.css", "report.css")
)
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
# A document repeats this content security policy, so that it holds wherever the file is opened.
_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:"


def _asset(name: str) -> str:
    """Return an address that changes with the content, so that no browser caches an old file."""
    digest = hashlib.sha256((STATIC / name).read_bytes()).hexdigest()
    return addresses.address("static", name, v=digest[:8])


templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    extensions=["jinja2.ext.do"],
)
templates.filters |= formats.FILTERS | {"labelled": labels.labelled}
templates.globals |= {
    "address": addresses.address,
    "ui": addresses.ui,
    "assets": {file.name: _asset(file.name) for file in STATIC.iterdir()},
    "is_real_traffic": is_real_traffic,
    "LOCAL": LOCAL,
    **Permission.__members__,
}


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, include_in_schema=False, route_class=PageRoute)


def page(
    request: Request, template: str, form: Form | None = None, status: int = 200, **context: Any
) -> HTMLResponse:
    """Render a page. If its form was refused, it shows the cause and has the refusal's status."""
    form = Form() if form is None else form
    message = addresses.flash_message(request)
    common = {
        "viewer": request.scope["state"].get("caller"),  # `caller` means something else in Jinja
        "form": form,
        "message": message,
        "change_control": request.app.state.runtime.settings.change_control,
        "posted_from": addresses.way_back(request) if request.method == "POST" else None,
    }
    html = with_tokens(templates.get_template(template).render(common | context))
    status = form.refusal.status if form.refusal else status
    response = HTMLResponse(html.encode(errors="replace"), status, _HEADERS)
    if message:
        response.delete_cookie(addresses.COOKIE)
    return response


def model_page(
    request: Request, name: str, template: str, form: Form | None = None, **context: Any
) -> HTMLResponse:
    """Render a page under the tabs of the model `name`."""
    with request.app.state.runtime.engine.connect() as connection:
        model = get_model(connection, name)
    return page(request, template, form, model=model, **context)


def document(template: str, filename: str, **context: Any) -> HTMLResponse:
    common = {"style": Markup(_STYLE), "content_policy": _POLICY, "printed": True}
    html = templates.get_template(template).render(common | context)
    headers = {
        "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",
        "Content-Disposition": f"inline; filename*=UTF-8''{quote(filename, safe='')}",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(html.encode(errors="replace"), headers=headers)
