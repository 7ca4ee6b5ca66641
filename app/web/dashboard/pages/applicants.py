"""Trying an applicant, in a form made from a version's schema."""

import json
from datetime import datetime
from typing import Any

from fastapi import Response
from pydantic import BaseModel

from riskplane.app.common.errors import NotFound
from riskplane.app.common.request_values import Reference
from riskplane.app.db.tables import now
from riskplane.app.decisions.answers import Answer
from riskplane.app.decisions.reading import get_decision
from riskplane.app.decisions.writing import Origin
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.strategies import borrowed_signatures
from riskplane.app.registry.versions import get_version
from riskplane.app.scoring.answering import decide
from riskplane.app.scoring.trace import DecisionTrace
from riskplane.app.web.dashboard.addresses import see_other
from riskplane.app.web.dashboard.applicant_form import ApplicantForm
from riskplane.app.web.dashboard.charts import Waterfall
from riskplane.app.web.dashboard.forms import Asked, Posted
from riskplane.app.web.dashboard.rendering import ModelPage, page_router
from riskplane.app.web.dependencies import Reader, Scoring
from riskplane.models.deciding.engine import Detail

router = page_router("/ui/models/{name}/try")


class _Sent(BaseModel):
    reference: Reference | None = None


@router.get("")
def ask_for_an_applicant(_: Reader, page: ModelPage, form: Asked) -> Response:
    if not form.filled("tried"):
        return _render(page)
    number, record = page.choice.number, page.read(get_decision, form.text("tried"))
    if (record["channel"], record["model"], record["version"]) != ("dashboard", page.name, number):
        raise NotFound(f"That applicant was not tried on version {number} of this model.")
    return _render(page, (record["applicant"], record))


@router.post("")
def try_applicant(caller: Scoring, _: Reader, page: ModelPage, form: Posted) -> Response:
    with form.attempt({"reference": "Reference"}):
        scorer = page.runtime.scorers.find(page.name, page.choice.number)
        values = ApplicantForm.of(scorer).read(form)
        accepted = scorer.accept(values, form.read(_Sent).reference)
        if _is_a_trial(page):
            [answer] = scorer.trial([accepted], Detail.CONTRIBUTIONS)
            return _render(page, (values, answer))
        origin = Origin(caller.name, "dashboard")
        answers = decide(
            page.engine, scorer, scorer.gather([accepted]), origin, Detail.CONTRIBUTIONS
        )
        tried = json.loads(answers[0])["decision_id"]
        return see_other(page.address("try", version=page.choice.number, tried=tried))
    return _render(page)


def _is_a_trial(page: ModelPage) -> bool:
    """Under change control, the log takes only the live version's answers."""
    return page.settings.change_control and page.choice.number != page.choice.model.live_version


def _render(page: ModelPage, tried: tuple[dict[str, Any], Answer] | None = None) -> Response:
    version = page.read(get_version, page.name, page.choice.number)
    policy = page.read(get_policy, page.name).policy
    borrowed = page.read(borrowed_signatures, policy)
    applicant = ApplicantForm(version.input_schema, policy, version.report.curves, borrowed)
    values, answer = tried or (applicant.typical(page.engine, version.dataset_id), None)
    waterfall = trace = None
    if answer is not None:
        scorer = page.runtime.scorers.exact(page.name, version.version, answer["policy_version"])
        accepted, logged = scorer.accept(values, answer["reference"]), answer.get("created_at")
        waterfall = Waterfall.of(answer, values | scorer.derived_values(accepted))
        at = datetime.fromisoformat(str(logged)) if logged else now()
        trace = DecisionTrace.of(scorer, accepted, at)
    return page.render(
        "try.html",
        choice=page.choice,
        is_a_trial=_is_a_trial(page),
        applicant=applicant,
        values=values,
        tried=answer,
        kind=version.output.kind,
        waterfall=waterfall,
        trace=trace,
    )
