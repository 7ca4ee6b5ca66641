"""The strategy: writing a draft, trying it, and saving it for everyone or as a test arm."""

from functools import partial
from typing import Any

from fastapi import Response

from riskplane.app.common.errors import Conflict, Invalid
from riskplane.app.db.tables import now
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.strategies import Draft, borrowed_signatures
from riskplane.app.scoring.trace import DecisionTrace
from riskplane.app.simulation.schemas import Simulation
from riskplane.app.web.dashboard import loan_values, policy_edits, simulation_form
from riskplane.app.web.dashboard.applicant_form import ApplicantForm
from riskplane.app.web.dashboard.charts import Waterfall
from riskplane.app.web.dashboard.conditions import COMPARISONS
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.policy_words import changes_between, tried_by
from riskplane.app.web.dashboard.rendering import ModelPage, page_router
from riskplane.app.web.dashboard.simulation_form import SimulationChoices
from riskplane.app.web.dashboard.strategy_editor import LABELS, StrategyEditor
from riskplane.app.web.dashboard.strategy_form import StrategyForm
from riskplane.app.web.dependencies import Proposer, Reader
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.simulating import Simulator
from riskplane.models.deciding.engine import Detail
from riskplane.models.expressions.functions import examples_by_topic

router = page_router("/ui/models/{name}/strategy")

_LABELS = LABELS | simulation_form.LABELS


@router.get("")
def show_strategy(_: Reader, page: ModelPage, form: Asked) -> Response:
    """With `arm=test` it shows the test arm of the experiment."""
    form.fill(form.filled("arm").items())
    return _render(page)


@router.post("/draft")
def edit_draft(_: Reader, page: ModelPage, form: Posted) -> Response:
    """Nothing is stored: the draft is in the form."""
    return _render(page)


@router.post("/simulate")
def simulate_draft(_: Reader, simulator: Simulator, page: ModelPage, form: Posted) -> Response:
    with form.attempt(_LABELS):
        current = page.read(get_policy, page.name)
        if form.version_number("policy_version") != current.version:
            raise Conflict("Nothing was simulated, since the policy has changed.")
        changes = StrategyForm.sent(form).changes(current.policy)
        return simulation_form.simulate(simulator, page, changes, partial(_render, page))
    return _render(page)


@router.post("")
def save_strategy(caller: Proposer, page: ModelPage, form: Posted) -> Response:
    with form.attempt(_LABELS):
        sent = StrategyForm.sent(form)
        if form.filled("experiment") and not sent.experiment:
            raise Invalid(
                "Nothing was saved, since you named an experiment and this button is for every "
                "applicant. Use the experiment's own button, or clear its name."
            )
        subject = "experiment" if sent.experiment else "strategy"
        return policy_edits.save(caller, page, sent.applied_to, page.address("strategy"), subject)
    return _render(page)


def _render(page: ModelPage, simulation: Simulation | None = None) -> Response:
    name, form = page.name, page.form
    action, draft, tried = form.text("do"), None, None
    with page.engine.connect() as connection:
        editor = StrategyEditor(connection, name, form)
        with form.attempt(_LABELS):
            if action in ("", "test"):
                draft = editor.check()
            else:
                editor.edit(action)
            if draft and action == "test":
                tried = _trial(page.runtime, editor, draft, form)
        names, versions = editor.names, editor.versions
        choices = SimulationChoices.load(connection, name)
        policy, version = draft.policy if draft else editor.current.policy, editor.version
        borrowed = {**borrowed_signatures(connection, policy), **dict(editor.borrowed.values())}
    applicant = ApplicantForm(version.input_schema, policy, version.report.curves, borrowed)
    return page.render(
        "strategy.html",
        editor=editor,
        draft=draft,
        changes=changes_between(editor.current.policy, policy),
        of_the_test_arm=tried_by(editor.current.policy),
        names=names,
        versions=versions,
        comparisons=COMPARISONS,
        loan_labels=loan_values.LABELS,
        loan_numbers=loan_values.on_offer(names),
        loan_values=loan_values.TITLES,
        language=examples_by_topic(),
        applicant=applicant,
        typical=applicant.typical(page.engine, version.dataset_id),
        tried=tried,
        simulation=simulation,
        simulation_choices=choices,
    )


def _trial(runtime: Runtime, editor: StrategyEditor, draft: Draft, form: Form) -> dict[str, Any]:
    """Decide in the arm that the page shows."""
    policy, reference = draft.policy, None
    if editor.is_test_arm and policy.experiment:
        for_all = policy.experiment.model_copy(update={"share": 1})
        policy, reference = policy.model_copy(update={"experiment": for_all}), "test"
    scorer = runtime.scorers.drafted(editor.model.name, editor.version.version, policy)
    values, at = ApplicantForm.of(scorer).read(form), now()
    accepted = scorer.accept(values, reference)
    [answer] = scorer.trial([accepted], Detail.CONTRIBUTIONS, at)
    return {
        "answer": answer,
        "waterfall": Waterfall.of(answer, values | scorer.derived_values(accepted)),
        "trace": DecisionTrace.of(scorer, accepted, at),
    }
