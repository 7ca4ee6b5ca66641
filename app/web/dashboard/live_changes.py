"""The way of every form that changes a model's live version or its challenger."""

from collections.abc import Callable

from fastapi import Request, Response

from riskplane.app.common.errors import Conflict
from riskplane.app.registry.expectations import ExpectedVersions, revision
from riskplane.app.registry.promotion import Change
from riskplane.app.registry.versions import get_model
from riskplane.app.web.dashboard.addresses import ui
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.messages import done
from riskplane.app.web.dashboard.policy_edits import proposed
from riskplane.app.web.dashboard.rendering import page
from riskplane.app.web.runtime import Runtime


def change_live(
    request: Request,
    runtime: Runtime,
    name: str,
    form: Form,
    act: Callable[..., Change],
) -> Response:
    """Call `act`, a function of `promotion`. A change that has risks is asked about first."""
    reason, expected = form.reason(), form.read(ExpectedVersions)
    with runtime.registry_change() as connection:
        before = {"revision": revision(connection, name), "model": get_model(connection, name)}
        change = act(connection, reason=reason, expected=expected)
        if change.proposal:  # Its page shows the warnings, to both people.
            return proposed(change.proposal)
        if not change.made:
            raise Conflict(change.summary)
        if change.risks and not form.filled("confirmed"):
            asked = {
                "number": get_model(connection, name).live_version,
                "warnings": change.risks,
            }
            connection.rollback()  # it was made only to learn what it would do
            action = request.scope["raw_path"].decode("latin-1")
            return page(request, "confirm.html", form, 200, action=action, **before, **asked)
    text = " ".join([change.summary, *change.reminders])
    return done(ui("models", name), text, "warn" if change.reminders else "good")
