"""The files that a model takes: applicants to score, and outcomes."""

import json
from functools import partial
from typing import Any

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders

from riskplane.app.common.errors import Invalid
from riskplane.app.loans.layouts import remembered_layout
from riskplane.app.loans.recording import OutcomesRecorded, OutcomesRefused
from riskplane.app.web.api.outcomes import upload_outcomes
from riskplane.app.web.api.scoring import score_file
from riskplane.app.web.dashboard.addresses import Done, done
from riskplane.app.web.dashboard.formats import counted
from riskplane.app.web.dashboard.labels import labelled
from riskplane.app.web.dashboard.rendering import ModelPage, page_router
from riskplane.app.web.dependencies import Reader, Scoring
from riskplane.app.web.uploads import Uploaded

router = page_router("/ui/models/{name}")

_SCORING_LABELS = {"log": "This is a trial: log nothing, and leave monitoring as it is"}


@router.get("/score-file")
def ask_for_a_portfolio(_: Reader, page: ModelPage) -> Response:
    return page.render("score_file.html", choice=page.choice)


@router.post("/score-file")
def score_a_portfolio(caller: Scoring, _: Reader, page: ModelPage, file: Uploaded) -> Response:
    """Answer the page's script as the API would, but in the form's labels."""
    request, form = page.request, page.form
    if request.state.submission:  # No scored file is kept, so a repeat is answered from the log.
        MutableHeaders(scope=request.scope)["idempotency-key"] = request.state.submission
    with form.attempt(_SCORING_LABELS):
        response = score_file(caller, page.runtime, Request(request.scope), file)
        warnings = json.loads(response.headers["X-Warnings"])
        response.headers["X-Warnings"] = json.dumps([labelled(one).striptags() for one in warnings])
        return response
    assert form.refusal
    form.refusal.args = (labelled(form.refusal, form.labels).striptags(),)
    raise form.refusal


@router.get("/outcomes")
def ask_for_outcomes(_: Reader, page: ModelPage) -> Response:
    return _outcomes_page(page, unmatched=None, recorded=None, warnings=[])


def _outcomes_page(page: ModelPage, **shown: Any) -> Response:
    return page.render("outcomes.html", layout=page.read(remembered_layout, page.name), **shown)


@router.post("/outcomes")
def record_outcomes(caller: Scoring, _: Reader, page: ModelPage, file: Uploaded) -> Response:
    show = partial(_outcomes_page, page)
    form, unmatched = page.form.fill(file.fields), None
    with form.attempt():
        answer = upload_outcomes(caller, file)
        if isinstance(answer, Response):
            return answer
        place, summary = page.address("outcomes"), _summary(answer, page.name)
        if answer.skipped.count or answer.warnings:  # These are too long to go through a redirect.
            form.fill(())
            in_full = show(unmatched=answer.skipped, recorded=summary, warnings=answer.warnings)
            return Done(in_full, place, summary, "warn")
        return done(place, summary)
    if isinstance(form.refusal, OutcomesRefused):
        unmatched = form.refusal.unmatched
        form.refusal = Invalid(
            f"Nothing was recorded, because {counted(unmatched.count, 'outcome')} could not be "
            "used: see the list below. To record the rest, choose the file again and tick "
            "“Skip rows that cannot be used”. For loans that were never scored, tick "
            "“This is a back book”."
        )
    return show(unmatched=unmatched, recorded=None, warnings=[])


def _summary(answer: OutcomesRecorded, name: str) -> str:
    shares = ", ".join(
        f"{one.outcomes:,} for version {one.version}" + f" of '{one.model}'" * (one.model != name)
        for one in answer.versions
    )
    if answer.not_scored:
        shares += f"{shares and ', '}{answer.not_scored:,} for the back book"
    text = f"Recorded {counted(answer.recorded, 'outcome')}{shares and ': '}{shares}."
    if answer.outdated:
        text += (
            f" Another {answer.outdated:,} had a later report, and went into the loan's history."
        )
    if answer.kept:
        text += f" Kept {counted(answer.kept, 'default')} that the file does not show."
    if answer.cleared:
        text += f" Cleared {counted(answer.cleared, 'default')}."
    return text + (f" Skipped {answer.skipped.count:,}." if answer.skipped.count else "")
