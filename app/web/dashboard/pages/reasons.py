"""The lender's own code and sentence for each field's reason."""

from fastapi import Request, Response

from riskplane.app.registry.policies import change_policy, get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.web.dashboard.addresses import ui
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.messages import done
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_choice import VersionChoice
from riskplane.app.web.dependencies import Reader, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.models.reasons import default_code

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
    with form.attempt():
        with runtime.registry_change() as connection:
            number = VersionChoice.read(connection, name, form).number
            # Fields that only other versions score are not in the form, and keep their wording.
            wording = get_policy(connection, name).policy.model_dump()["reasons"]
            for n, field in enumerate(get_version(connection, name, number).input_schema.names):
                parts = {part: form.text(f"{part}.{n}").strip() for part in ("code", "text")}
                wording[field] = {part: text for part, text in parts.items() if text}
            changes = {"reasons": {field: words for field, words in wording.items() if words}}
            change_policy(connection, name, changes, caller.name, form.reason())
        return done(ui("models", name, "reasons", version=number), "The new wording is in force.")
    return _wording_page(request, runtime, name, form)


def _wording_page(request: Request, runtime: Runtime, name: str, form: Form) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, form)
        fields = get_version(connection, name, choice.number).input_schema.names
        wording = get_policy(connection, name).policy.reasons
    return page(
        request,
        "reasons.html",
        form,
        model=choice.model,
        choice=choice,
        usual_codes={field: default_code(field) for field in fields},
        wording=wording,
    )
