"""The cut-off table and the policy, with a preview of a change before anyone saves it."""

from decimal import Decimal
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel

from riskplane.app.errors import Invalid
from riskplane.app.registry.policies import change_policy, get_policy
from riskplane.app.registry.versions import load_evidence
from riskplane.app.text import VersionNumber
from riskplane.app.web.dashboard.addresses import ui
from riskplane.app.web.dashboard.charts import Axis, Chart, Series
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.messages import done
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_choice import VersionChoice
from riskplane.app.web.dependencies import Approver, Reader, Services
from riskplane.app.web.runtime import Runtime
from riskplane.models.evaluation.cutoffs import Cutoff, cutoff_table
from riskplane.models.policy import PointsScale, Policy

router = page_router("/ui/models/{name}/policy")


class Basis(BaseModel):
    """The policy that a form was filled in from."""

    policy_version: VersionNumber


@router.get("")
def show_policy(_: Reader, runtime: Services, request: Request, name: str, form: Asked) -> Response:
    draft = None
    if form.filled("preview"):
        with form.attempt():
            draft = Policy.model_validate(_settings(form))
    return _policy_page(request, runtime, name, form, draft)


@router.post("")
def save_policy(
    caller: Approver, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt():
        settings = _settings(form)
        wanted = Policy.model_validate(settings)
        with runtime.registry_change() as connection:
            # Only what this person altered, so that an open form undoes no one else's change.
            basis = get_policy(connection, name, form.read(Basis).policy_version).policy
            before, after = basis.model_dump(), wanted.model_dump()
            if not (changes := {key: after[key] for key in settings if after[key] != before[key]}):
                raise Invalid("The form holds no change to save.")
            change_policy(connection, name, changes, caller.name, form.reason())
        return done(ui("models", name, "policy"), "The new policy is in force.")
    return _policy_page(request, runtime, name, form)


def _settings(form: Form) -> dict[str, Any]:
    rows = zip(form.texts("grade"), form.texts("max_pd"), strict=False)
    return {
        "cost_ratio": form.text("cost_ratio"),
        "approve_max_pd": _share("Approve up to", form.text("approve_max_pd")),
        "decline_above_pd": _share("Decline above", form.text("decline_above_pd")),
        "scale": {key: form.text(key) for key in PointsScale.model_fields},
        "grades": [
            {"name": grade.strip(), "max_pd": _share(f"Grade {grade}", limit)}
            for grade, limit in rows
            if grade.strip() or limit.strip()
        ],
    }


def _share(label: str, percentage: str) -> float | None:
    if not percentage.strip():
        return None
    try:
        return float(Decimal(percentage) / 100)  # exactly 0.07 for 7, as the API would store it
    except ArithmeticError:
        raise Invalid(f"{label}: {percentage!r} is not a number.") from None


def _policy_page(
    request: Request, runtime: Runtime, name: str, form: Form, draft: Policy | None = None
) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, form)
        current = get_policy(connection, name)
        evidence = load_evidence(connection, name, choice.number)
    cutoffs = [] if evidence.is_rating else cutoff_table(evidence, draft or current.policy)
    return page(
        request,
        "policy.html",
        form,
        model=choice.model,
        choice=choice,
        current=current,
        draft=draft,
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
