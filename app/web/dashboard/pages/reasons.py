"""The lender's own code and sentence for each field's reason."""

from collections.abc import Sequence
from functools import partial

from fastapi import Request, Response
from pydantic import TypeAdapter

from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.web.dashboard import policy_edits
from riskplane.app.web.dashboard.addresses import ui
from riskplane.app.web.dashboard.forms import Asked, Form, Posted, Texts
from riskplane.app.web.dashboard.messages import done
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dashboard.version_choice import VersionChoice
from riskplane.app.web.dependencies import Reader, Services, Trainer
from riskplane.app.web.runtime import Runtime
from riskplane.models.deciding.reasons import default_code
from riskplane.models.policy import Policy, ReasonWording

router = page_router("/ui/models/{name}/reasons")

_WORDING = TypeAdapter(dict[str, ReasonWording])
_PARTS = {part: field.title or part for part, field in ReasonWording.model_fields.items()}


@router.get("")
def show_wording(
    _: Reader, runtime: Services, request: Request, name: str, form: Asked
) -> Response:
    return _wording_page(request, runtime, name, form)


@router.post("")
def save_wording(
    caller: Trainer, runtime: Services, request: Request, name: str, form: Posted
) -> Response:
    with form.attempt(_PARTS):
        with runtime.registry_change() as connection:
            number = VersionChoice.read(connection, name, form).number
            fields = get_version(connection, name, number).input_schema.names
            read = partial(_read_wording, form, fields)
            changes = policy_edits.save(connection, name, form, caller.name, read)
        place = ui("models", name, "reasons", version=number)
        return done(place, f"The new wording is in force. {changes}.")
    return _wording_page(request, runtime, name, form)


def _read_wording(form: Form, fields: Sequence[str], current: Policy) -> Policy:
    """Fields that only other versions score are not in the form, and keep their wording."""
    wording = current.model_dump()["reasons"]
    for n, field in enumerate(fields):
        parts = {part: form.text(f"{part}.{n}").strip() for part in _PARTS}
        wording[field] = {part: text for part, text in parts.items() if text}
    reasons = _WORDING.validate_python({field: words for field, words in wording.items() if words})
    return current.model_copy(update={"reasons": reasons})


def _wording_texts(fields: Sequence[str], policy: Policy) -> list[Texts]:
    return [
        {f"{part}.{n}": [text or ""]}
        for n, field in enumerate(fields)
        for part, text in policy.reasons.get(field, ReasonWording())
    ]


def _wording_page(request: Request, runtime: Runtime, name: str, form: Form) -> Response:
    with runtime.engine.connect() as connection:
        choice = VersionChoice.read(connection, name, form)
        fields = get_version(connection, name, choice.number).input_schema.names
        current = get_policy(connection, name)
        texts = partial(_wording_texts, fields)
        missed = policy_edits.catch_up(connection, name, form, current, texts)
    return page(
        request,
        "reasons.html",
        form,
        model=choice.model,
        choice=choice,
        usual_codes={field: default_code(field) for field in fields},
        current=current,
        missed=missed,
    )
