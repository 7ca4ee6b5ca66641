"""Trying an applicant, in a form made from a version's schema."""

import json

from fastapi import Request, Response

from riskplane.app.common.errors import NotFound
from riskplane.app.decisions.reading import Record, get_decision
from riskplane.app.decisions.writing import Origin
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.scoring.answering import decide
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.applicant_form import ApplicantForm
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_choice import VersionChoice
from riskplane.app.web.dashboard.waterfall import Waterfall
from riskplane.app.web.dependencies import Reader, Scoring, Services
from riskplane.app.web.runtime import Runtime
from riskplane.models.deciding.engine import Detail

router = page_router("/ui/models/{name}/try")


@router.get("")
def ask_for_an_applicant(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    return _applicant_page(request, runtime, name, form)


@router.post("")
def try_applicant(
    caller: Scoring, _: Reader, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt():
        with runtime.engine.connect() as connection:
            number = VersionChoice.read(connection, name, form).number
        scorer = runtime.scorers.find(name, number)
        accepted = scorer.accept(
            ApplicantForm(scorer.model.schema, scorer.engine.policy).read(form)
        )
        origin = Origin(caller.name, "dashboard")
        answers = decide(runtime.engine, scorer, {0: accepted}, origin, Detail.CONTRIBUTIONS)
        tried = json.loads(answers[0])["decision_id"]
        return see_other(ui("models", name, "try", version=number, tried=tried))
    return _applicant_page(request, runtime, name, form)


def _applicant_page(request: Request, runtime: Runtime, name: str, form: Form) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, form)
        schema = get_version(connection, name, choice.number).input_schema
        applicant = ApplicantForm(schema, get_policy(connection, name).policy)
        tried = get_decision(connection, form.text("tried")) if form.filled("tried") else None
    values, waterfall = applicant.typical, None
    if tried is not None:
        _check_tried_here(tried, choice)
        values = tried["applicant"]
        scorer = runtime.scorers.exact(name, choice.number, tried["policy_version"])
        waterfall = Waterfall.of(tried, values | scorer.derived_values(scorer.accept(values)))
    return page(
        request,
        "try.html",
        form,
        model=choice.model,
        choice=choice,
        applicant=applicant,
        values=values,
        tried=tried,
        waterfall=waterfall,
    )


def _check_tried_here(record: Record, choice: VersionChoice) -> None:
    origin = record["channel"], record["model"], record["version"]
    if origin != ("dashboard", choice.model.name, choice.number):
        raise NotFound(f"That applicant was not tried on version {choice.number} of this model.")
