"""The files that a model takes: applicants to score, and outcomes."""

import json
from functools import partial

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders

from riskplane.app.common.errors import Invalid
from riskplane.app.loans.recording import OutcomesRecorded, OutcomesRefused
from riskplane.app.web.api.outcomes import upload_outcomes
from riskplane.app.web.api.scoring import score_file
from riskplane.app.web.dashboard.addresses import Done, done, ui
from riskplane.app.web.dashboard.formats import counted
from riskplane.app.web.dashboard.forms import Form, VersionChoice
from riskplane.app.web.dashboard.labels import labelled
from riskplane.app.web.dashboard.rendering import model_page, page, page_router
from riskplane.app.web.dependencies import Reader, Scoring, Services
from riskplane.app.web.uploads import Uploaded

router = page_router("/ui/models/{name}")

_SCORING_LABELS = {"log": "This is a trial: log nothing, and leave monitoring as it is"}


@router.get("/score-file")
def ask_for_a_portfolio(_: Reader, runtime: Services, request: Request, name: str) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, Form())
    return page(request, "score_file.html", model=choice.model, choice=choice)


@router.post("/score-file")
def score_a_portfolio(
    caller: Scoring, _: Reader, runtime: Services, request: Request, file: Uploaded
) -> Response:
    """Answer the page's script as the API would, but in the form's labels."""
    if request.state.submission:  # No scored file is kept, so a repeat is answered from the log.
        MutableHeaders(scope=request.scope)["idempotency-key"] = request.state.submission
    form = Form()
    with form.attempt(_SCORING_LABELS):
        response = score_file(caller, runtime, Request(request.scope), file)
        warnings = json.loads(response.headers["X-Warnings"])
        response.headers["X-Warnings"] = json.dumps([labelled(one).striptags() for one in warnings])
        return response
    assert form.refusal
    form.refusal.args = (labelled(form.refusal, form.labels).striptags(),)
    raise form.refusal


@router.get("/outcomes")
def ask_for_outcomes(_: Reader, request: Request, name: str) -> Response:
    return model_page(request, name, "outcomes.html", unmatched=None, recorded=None, warnings=[])


@router.post("/outcomes")
def record_outcomes(
    caller: Scoring, _: Reader, request: Request, name: str, file: Uploaded
) -> Response:
    show = partial(model_page, request, name, "outcomes.html")
    form, unmatched = Form(file.fields), None
    with form.attempt():
        answer = upload_outcomes(caller, file)
        if isinstance(answer, Response):
            return answer
        place, summary = ui("models", name, "outcomes"), _summary(answer, name)
        if answer.skipped.count or answer.warnings:  # These are too long to go through a redirect.
            in_full = show(unmatched=answer.skipped, recorded=summary, warnings=answer.warnings)
            return Done(in_full, place, summary, "warn")
        return done(place, summary)
    if isinstance(form.refusal, OutcomesRefused):
        unmatched = form.refusal.unmatched
        form.refusal = Invalid(
            f"Nothing was recorded, because {counted(unmatched.count, 'outcome')} could not be "
            "used: see the list below. To record the rest, choose the file again and tick "
            "“Skip rows that cannot be used”."
        )
    return show(form, unmatched=unmatched, recorded=None, warnings=[])


def _summary(answer: OutcomesRecorded, name: str) -> str:
    shares = ", ".join(
        f"{one.outcomes:,} for version {one.version}" + f" of '{one.model}'" * (one.model != name)
        for one in answer.versions
    )
    text = f"Recorded {counted(answer.recorded, 'outcome')}{shares and ': '}{shares}."
    if answer.outdated:
        text += f" Another {answer.outdated:,} had a later report of the same loan."
    if answer.kept:
        text += f" Kept {counted(answer.kept, 'default')} that the file does not show."
    if answer.cleared:
        text += f" Cleared {counted(answer.cleared, 'default')}."
    return text + (f" Skipped {answer.skipped.count:,}." if answer.skipped.count else "")
