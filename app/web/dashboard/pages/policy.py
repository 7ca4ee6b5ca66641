"""The cut-off table and the policy, with a preview of a change before anyone saves it."""

from contextlib import suppress
from functools import partial

from fastapi import Request, Response
from pydantic import ValidationError

from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import load_validation_set
from riskplane.app.web.dashboard import policy_edits
from riskplane.app.web.dashboard.addresses import ui
from riskplane.app.web.dashboard.charts import Axis, Chart, Series
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.messages import done
from riskplane.app.web.dashboard.policy_form import (
    CONTROLS,
    LABELS,
    grade_rows,
    policy_texts,
    read_policy,
)
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_choice import VersionChoice
from riskplane.app.web.dependencies import Approver, Reader, Services
from riskplane.app.web.runtime import Runtime
from riskplane.models.evaluation.cutoffs import Cutoff, cutoff_table

router = page_router("/ui/models/{name}/policy")


@router.get("")
def show_policy(_: Reader, runtime: Services, request: Request, name: str, form: Asked) -> Response:
    return _policy_page(request, runtime, name, form)


@router.post("")
def save_policy(
    caller: Approver, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt(LABELS):
        with runtime.registry_change() as connection:
            changes = policy_edits.save(
                connection, name, form, caller.name, partial(read_policy, form)
            )
        return done(ui("models", name, "policy"), f"The new policy is in force. {changes}.")
    return _policy_page(request, runtime, name, form)


def _policy_page(request: Request, runtime: Runtime, name: str, form: Form) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, form)
        current = get_policy(connection, name)
        missed = policy_edits.catch_up(connection, name, form, current, policy_texts)
        validation_set = load_validation_set(connection, name, choice.number)
    draft = current.policy
    if form.refusal or form.filled("preview"):
        with suppress(ValidationError) if form.refusal else form.attempt(LABELS):
            draft = read_policy(form, current.policy)
    cutoffs = [] if validation_set.is_rating else cutoff_table(validation_set, draft)
    return page(
        request,
        "policy.html",
        form,
        model=choice.model,
        choice=choice,
        current=current,
        missed=missed,
        draft=draft,
        controls=CONTROLS,
        labels=LABELS,
        grade_rows=grade_rows(form, current.policy),
        cutoffs=cutoffs,
        charts=_charts(cutoffs) if cutoffs else [],
    )


def _charts(cutoffs: list[Cutoff]) -> list[Chart]:
    x = Axis.covering("Approval rate", (0, 1), "%")
    approved = next(row.approval_rate for row in cutoffs if "approve" in row.marks)

    def chart(title: str, axis: str, unit: str, heights: list[float | None]) -> Chart:
        points = [
            (row.approval_rate, height)
            for row, height in zip(cutoffs, heights, strict=True)
            if height is not None
        ]
        y = Axis.covering(axis, (0, *(height for _, height in points)), unit)
        cutoff = Series("Approval cut-off", [(approved, y.low), (approved, y.high)], mark="guide")
        return Chart(title, x, y, [Series(axis, points), cutoff])

    return [
        chart("Bad rate of the approved", "Bad rate", "%", [row.bad_rate for row in cutoffs]),
        chart("Cost of mistakes", "Cost per applicant", "", [row.cost for row in cutoffs]),
    ]
