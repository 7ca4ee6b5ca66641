"""The lender's own codes and sentences for reasons."""

from functools import partial

from fastapi import Request, Response

from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.registry.wording import find_unworded
from riskplane.app.web.dashboard import policy_edits
from riskplane.app.web.dashboard.addresses import ui
from riskplane.app.web.dashboard.forms import Asked, Form, Posted, VersionChoice
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.wording_form import PARTS, WordingForm
from riskplane.app.web.dependencies import Reader, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.models.deciding.phrasebook import USUAL_REASONS

router = page_router("/ui/models/{name}/reasons")


@router.get("")
def show_wording(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    return _wording_page(request, runtime, name, form)


@router.post("")
def save_wording(
    caller: Trainer, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt(PARTS):
        with runtime.engine.connect() as connection:
            number = VersionChoice.read(connection, name, form).number
            rows = WordingForm(get_version(connection, name, number).input_schema)
        read, place = partial(rows.read, form), ui("models", name, "reasons", version=number)
        return policy_edits.save(
            runtime, name, form, caller.name, read, place=place, subject="wording"
        )
    return _wording_page(request, runtime, name, form)


def _wording_page(request: Request, runtime: Runtime, name: str, form: Form) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, form)
        schema = get_version(connection, name, choice.number).input_schema
        current, rows = get_policy(connection, name), WordingForm(schema)
        basis = policy_edits.basis_of(connection, name, form, current, partial(rows.read, form))
    return page(
        request,
        "reasons.html",
        form,
        model=choice.model,
        choice=choice,
        wording=rows,
        shown=rows.shown(current.policy),
        defaults=rows.defaults(current.policy),
        unworded=find_unworded(schema, current.policy.reasons),
        usual=USUAL_REASONS,
        current=current,
        basis=basis,
    )
