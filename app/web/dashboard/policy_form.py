"""A policy in the labels and units of its form. The controls follow from the fields of `Policy`."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import get_type_hints

from pydantic import BaseModel

from riskplane.app.web.dashboard.formats import typed
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.labels import PercentLabel
from riskplane.models.policy import Days, Months, Number, Policy, Probability

_SPARE_GRADES = 3
_SHARES = (Probability, Probability | None)


@dataclass(frozen=True)
class Control:
    """One number of the policy."""

    group: str | None
    """The nested setting that it is part of, such as `scale`."""
    name: str
    title: str
    hint: str
    in_percent: bool
    required: bool

    @property
    def label(self) -> str:
        return PercentLabel(self.title) if self.in_percent else self.title

    def text(self, policy: Policy) -> str:
        value = getattr(getattr(policy, self.group) if self.group else policy, self.name)
        return typed(value, 100 if self.in_percent else 1)

    def value(self, form: Form) -> float | str | None:
        text = form.text(self.name)
        return share(text) if self.in_percent else text.strip() or None


def _controls(shape: type[BaseModel], group: str | None = None) -> Iterator[Control]:
    hints = get_type_hints(shape, include_extras=True)
    for name, field in shape.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _controls(type(field.default), name)
        elif hints[name] in (Number, Number | None, Months | None, Days | None, *_SHARES):
            in_percent = hints[name] in _SHARES
            title, hint = field.title or name, field.description or ""
            yield Control(group, name, title, hint, in_percent, field.default is not None)


CONTROLS = list(_controls(Policy))

LABELS = {
    **{name: field.title or name for name, field in Policy.model_fields.items()},
    **{control.name: control.label for control in CONTROLS},
    "name": "Grade",
    "max_pd": PercentLabel("PD up to"),
}


def read_policy(form: Form, current: Policy) -> Policy:
    """Return `current` with the form's settings in place of its own."""
    settings = current.model_dump()
    for control in CONTROLS:
        (settings[control.group] if control.group else settings)[control.name] = control.value(form)
    settings["grades"] = [{"name": name, "max_pd": share(pd)} for name, pd in _grades(form)]
    return Policy.model_validate(settings)


def grade_rows(form: Form, policy: Policy) -> list[tuple[str, str]]:
    """Blank rows come last, so that a refusal counts rows as the page shows them."""
    if not form.texts("grade"):
        rows = [(grade.name, typed(grade.max_pd, 100)) for grade in policy.grades]
        return rows + [("", "")] * _SPARE_GRADES
    rows = _grades(form)
    return rows + [("", "")] * (len(form.texts("grade")) - len(rows))


def _grades(form: Form) -> list[tuple[str, str]]:
    rows = zip(form.texts("grade"), form.texts("max_pd"), strict=False)
    return [(name.strip(), limit) for name, limit in rows if name.strip() or limit.strip()]


def share(percentage: str) -> float | str | None:
    digits = percentage.strip().removesuffix("%").strip()
    try:
        return float(Decimal(digits) / 100)  # 7 gives exactly 0.07, as in the API.
    except ArithmeticError:
        return digits or None  # `Policy` refuses it, and names the setting.
