"""The adverse action notice, and the lender's settings for notices and reviews."""

from functools import partial
from typing import Annotated, Literal

from fastapi import Header, Query, Response
from fastapi.responses import HTMLResponse

from riskplane.app.decisions.notices import Notice, notice_of
from riskplane.app.decisions.reading import get_decision
from riskplane.app.registry.notice_columns import logged_columns
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.web.dashboard import notice_form, policy_edits
from riskplane.app.web.dashboard.addresses import ui
from riskplane.app.web.dashboard.forms import Posted
from riskplane.app.web.dashboard.notice_form import TITLES
from riskplane.app.web.dashboard.rendering import ModelPage, document, page_router
from riskplane.app.web.dependencies import Anyone, Proposer, Reader, Services
from riskplane.app.web.routing import make_router

api_router = make_router("Decisions")
router = page_router("/ui/models/{name}/notice")

_JSON = "application/json"


@api_router.get(
    "/decisions/{decision_id}/notice",
    response_model=Notice,
    responses={200: {"content": {HTMLResponse.media_type: {}}}},
)
def get_notice(
    caller: Anyone,
    runtime: Services,
    decision_id: str,
    format: Annotated[Literal["html", "json"] | None, Query()] = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Get a final decline's adverse action notice, as one HTML file. Any other decision gives 409.

    With `format=json`, or if the request accepts only JSON, get its parts for your own letter.
    Send it only if the header `Notice-Ready` is `true`. If not, it says why.
    """
    record = runtime.read(get_decision, decision_id, caller.confined_to)
    notice = runtime.read(notice_of, record)
    if format == "json" or (format is None and accept == _JSON):
        response = Response(notice.model_dump_json(), media_type=_JSON)
        response.headers["Cache-Control"] = "no-store"
    else:
        response = document(
            "notice.html",
            f"notice-{decision_id}.html",
            notice=notice,
            titles=TITLES,
            places={
                "Policy › Reasons": ui("models", record["model"], "reasons"),
                "Policy › Notice": ui("models", record["model"], "notice"),
                "the decision's page": ui("decisions", decision_id),
            },
        )
    response.headers["Notice-Ready"] = "true" if notice.ready else "false"
    return response


@router.get("")
def show_texts(_: Reader, page: ModelPage) -> Response:
    current, read = page.read(get_policy, page.name), partial(notice_form.read, page.form)
    version = page.read(get_version, page.name, page.choice.number)
    kinds = page.read(logged_columns, version, current.policy)
    return page.render(
        "notice_texts.html",
        current=current,
        basis=page.read(policy_edits.basis_of, page.name, page.form, current, read),
        titles=TITLES,
        choices=partial(notice_form.choices, kinds),
        kinds=kinds,
        offered=notice_form.offered(current.policy),
        limits=notice_form.limits(current.policy),
    )


@router.post("")
def save_texts(caller: Proposer, page: ModelPage, form: Posted) -> Response:
    with form.attempt(TITLES):
        read, place = partial(notice_form.read, form), page.address("notice")
        return policy_edits.save(caller, page, read, place, "notice")
    return show_texts(caller, page)
