"""Pages to print or to hand on: each is one file that needs nothing else."""

import base64
import hashlib
from typing import Any
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from markupsafe import Markup

from riskplane.app.web.dashboard.rendering import STATIC, templates

_STYLE = "".join(
    (STATIC / sheet).read_text("utf-8") for sheet in ("content.css", "charts.css", "report.css")
)
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
# The file repeats this, so that it holds wherever the file is opened.
_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:"


def document(template: str, filename: str, **context: Any) -> HTMLResponse:
    common = {"style": Markup(_STYLE), "content_policy": _POLICY, "printed": True}
    html = templates.get_template(template).render(common | context)
    headers = {
        "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",
        "Content-Disposition": f"inline; filename*=UTF-8''{quote(filename, safe='')}",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(html.encode(errors="replace"), headers=headers)
