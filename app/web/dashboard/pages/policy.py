"""The cut-off table and the policy, with a preview of a change before anyone saves it."""

from contextlib import suppress
from functools import cache, partial

import numpy as np
from fastapi import Response
from pydantic import ValidationError

from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.simulation.held_out import under_strategy
from riskplane.app.simulation.schemas import shown_arm
from riskplane.app.web.dashboard import policy_edits
from riskplane.app.web.dashboard.charts import Axis, Chart, Series
from riskplane.app.web.dashboard.forms import Asked, Posted
from riskplane.app.web.dashboard.loan_values import is_priced
from riskplane.app.web.dashboard.policy_form import CONTROLS, LABELS, grade_rows, read_policy
from riskplane.app.web.dashboard.rendering import ModelPage, page_router
from riskplane.app.web.dependencies import Proposer, Reader
from riskplane.models.evaluation.cutoffs import Cutoff, cutoff_table
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.policy import DECISIONS, Decision, Policy

router = page_router("/ui/models/{name}/policy")

_SIZES = {1: "", 10**3: ", in thousands", 10**6: ", in millions", 10**9: ", in billions"}


@router.post("")
def save_policy(caller: Proposer, page: ModelPage, form: Posted) -> Response:
    with form.attempt(LABELS):
        read, place = partial(read_policy, form), page.address("policy")
        return policy_edits.save(caller, page, read, place, "policy")
    return show_policy(caller, page, form)


@router.get("")
def show_policy(_: Reader, page: ModelPage, form: Asked) -> Response:
    name, choice = page.name, page.choice
    with page.engine.connect() as connection:
        current = get_policy(connection, name)
        basis = policy_edits.basis_of(connection, name, form, current, partial(read_policy, form))
        draft = current.policy
        if form.refusal or form.filled("preview"):
            with suppress(ValidationError) if form.refusal else form.attempt(LABELS):
                draft = read_policy(form, current.policy)
        arm = shown_arm(draft, "test" if draft.experiment and form.text("arm") == "test" else None)
        shown = draft.of_arm(arm)
        validation_set, left_out = under_strategy(
            connection, name, choice.number, shown, for_cutoffs=True
        )
        version = get_version(connection, name, choice.number)
    return page.render(
        "policy.html",
        choice=choice,
        current=current,
        basis=basis,
        draft=draft,
        arm=arm,
        shown=shown,
        controls=CONTROLS,
        labels=LABELS,
        grade_rows=grade_rows(form, current.policy),
        version=version,
        left_out=left_out,
        is_priced=is_priced(shown),
        keeps_fields=validation_set.positions is not None,
        load_cutoffs=cache(partial(cutoff_table, validation_set, shown)),
        find_shares=partial(_shares, validation_set, shown),
        draw_charts=_charts,
    )


def _shares(rows: ValidationSet, policy: Policy) -> dict[Decision, float]:
    weights = np.bincount(rows.decisions(policy), rows.row_weights, len(DECISIONS))
    return dict(zip(DECISIONS, (weights / weights.sum()).tolist(), strict=True))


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

    def of_money(name: str) -> Chart:
        title, sums = name.replace("_", " ").capitalize(), [row.totals[name] for row in cutoffs]
        size = max((size for size in _SIZES if size <= max(map(abs, sums)) / 10), default=1)
        heights: list[float | None] = [total / size for total in sums]
        return chart(f"{title} of the approved", title + _SIZES[size], "", heights)

    money = list(map(of_money, cutoffs[0].totals))
    return [
        *money[:1],
        chart("Bad rate of the approved", "Bad rate", "%", [row.bad_rate for row in cutoffs]),
        *money[1:],
        chart("Cost of mistakes", "Cost per applicant", "", [row.cost for row in cutoffs]),
    ]
