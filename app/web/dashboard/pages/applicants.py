"""Trying an applicant, in a form made from a version's schema."""

import json
from typing import Any

from fastapi import Request, Response

from riskplane.app.common.errors import NotFound
from riskplane.app.decisions.answers import Answer
from riskplane.app.decisions.reading import Record, get_decision
from riskplane.app.decisions.writing import Origin
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.scoring.answering import decide
from riskplane.app.web.dashboard.addresses import see_other, ui
from riskplane.app.web.dashboard.applicant_form import ApplicantForm
from riskplane.app.web.dashboard.charts import Waterfall
from riskplane.app.web.dashboard.forms import Asked, Form, Posted, VersionChoice
from riskplane.app.web.dashboard.rendering import page, page_router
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
            choice = VersionChoice.read(connection, name, form)
        scorer = runtime.scorers.find(name, choice.number)
        values = ApplicantForm(scorer.model.schema, scorer.engine.policy).read(form)
        accepted = scorer.accept(values)
        if _is_a_trial(runtime, choice):
            [answer] = scorer.trial([accepted], Detail.CONTRIBUTIONS)
            return _applicant_page(request, runtime, name, form, (values, answer))
        origin = Origin(caller.name, "dashboard")
        answers = decide(runtime.engine, scorer, {0: accepted}, origin, Detail.CONTRIBUTIONS)
        tried = json.loads(answers[0])["decision_id"]
        return see_other(ui("models", name, "try", version=choice.number, tried=tried))
    return _applicant_page(request, runtime, name, form)


def _is_a_trial(runtime: Runtime, choice: VersionChoice) -> bool:
    """Under change control, the log takes only the live version's answers."""
    return runtime.settings.change_control and choice.number != choice.model.live_version


def _applicant_page(
    request: Request,
    runtime: Runtime,
    name: str,
    form: Form,
    tried: tuple[dict[str, Any], Answer] | None = None,
) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, form)
        schema = get_version(connection, name, choice.number).input_schema
        applicant = ApplicantForm(schema, get_policy(connection, name).policy)
        if form.filled("tried"):
            record = get_decision(connection, form.text("tried"))
            _check_tried_here(record, choice)
            tried = record["applicant"], record
    values, answer = tried or (applicant.typical, None)
    waterfall = None
    if answer is not None:
        scorer = runtime.scorers.exact(name, choice.number, answer["policy_version"])
        waterfall = Waterfall.of(answer, values | scorer.derived_values(scorer.accept(values)))
    return page(
        request,
        "try.html",
        form,
        model=choice.model,
        choice=choice,
        is_a_trial=_is_a_trial(runtime, choice),
        applicant=applicant,
        values=values,
        tried=answer,
        kind=next(one.output.kind for one in choice.versions if one.version == choice.number),
        waterfall=waterfall,
    )


def _check_tried_here(record: Record, choice: VersionChoice) -> None:
    origin = record["channel"], record["model"], record["version"]
    if origin != ("dashboard", choice.model.name, choice.number):
        raise NotFound(f"That applicant was not tried on version {choice.number} of this model.")
