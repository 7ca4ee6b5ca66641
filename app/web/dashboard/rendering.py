"""Turning a template into a page, under headers that let it load nothing but our own files."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import jinja2
from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from riskplane.app.auth.roles import LOCAL, Permission
from riskplane.app.db.tables import now
from riskplane.app.decisions.channels import is_real_traffic
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.proposals import list_proposals
from riskplane.app.registry.versions import get_model
from riskplane.app.web.dashboard import addresses, formats, labels
from riskplane.app.web.dashboard.acting_once import PageRoute, with_tokens
from riskplane.app.web.dashboard.forms import RequestForm, VersionChoice
from riskplane.app.web.dependencies import PathVersion
from riskplane.app.web.routing import named_file
from riskplane.app.web.runtime import Runtime
from riskplane.models.deciding.strategy import MONEY
from riskplane.models.evaluation.rolls import STATES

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
templates.tests["records"] = formats.is_records
templates.globals |= {
    "address": addresses.address,
    "ui": addresses.ui,
    "assets": {file.name: _asset(file.name) for file in STATIC.iterdir()},
    "is_real_traffic": is_real_traffic,
    "release": metadata.version("riskplane"),
    "LOCAL": LOCAL,
    "MONEY": MONEY,
    "ROLL_STATES": STATES,
    **Permission.__members__,
}


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, include_in_schema=False, route_class=PageRoute)


@dataclass
class Page:
    """The page that a request asks for, with its form and the service behind it."""

    request: Request
    form: RequestForm

    def __post_init__(self) -> None:
        self.runtime: Runtime = self.request.app.state.runtime
        self.engine, self.settings = self.runtime.engine, self.runtime.settings
        self.read = self.runtime.read

    @property
    def is_over_tls(self) -> bool:
        return (self.settings.oidc_public_url or str(self.request.url)).startswith("https:")

    def render(self, template: str, status: int = 200, **context: Any) -> HTMLResponse:
        """If the form was refused, the page shows the cause and has the refusal's status."""
        request, message = self.request, addresses.flash_message(self.request)
        common = {
            "viewer": request.scope["state"].get("caller"),  # Jinja has its own `caller`.
            "form": self.form,
            "message": message,
            "settings": self.settings,
            "change_control": self.settings.change_control,
            "posted_from": addresses.way_back(request) if request.method == "POST" else None,
        }
        html = with_tokens(templates.get_template(template).render(common | context))
        status = self.form.refusal.status if self.form.refusal else status
        response = HTMLResponse(html.encode(errors="replace"), status, _HEADERS)
        if message:
            response.delete_cookie(addresses.COOKIE)
        return response


@dataclass
class _ModelPage(Page):
    """A page under the tabs of the model `name`."""

    name: str

    @cached_property
    def choice(self) -> VersionChoice:
        return self.read(VersionChoice.read, self.name, self.form)

    def address(self, *segments: object, **query: object) -> str:
        return addresses.ui("models", self.name, *segments, **query)

    def render(self, template: str, status: int = 200, **context: Any) -> HTMLResponse:
        model = context.pop("model", None) or self.read(get_model, self.name)
        standing = {
            "load_policy": partial(self.read, get_policy, self.name, model.policy_version),
            "load_waiting": partial(self.read, list_proposals, self.name, "waiting"),
        }
        return super().render(template, status, model=model, **standing, **context)


@dataclass
class _VersionPage(_ModelPage):
    version: PathVersion


SitePage = Annotated[Page, Depends()]
ModelPage = Annotated[_ModelPage, Depends()]
VersionPage = Annotated[_VersionPage, Depends()]


def document(template: str, filename: str, **context: Any) -> HTMLResponse:
    common = {"style": Markup(_STYLE), "content_policy": _POLICY, "printed": True}
    html = templates.get_template(template).render(common | context, written_at=now())
    headers = {
        "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",
        "Content-Disposition": f"inline; {named_file(filename)}",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(html.encode(errors="replace"), headers=headers)
