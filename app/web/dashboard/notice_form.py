"""The form for notices and reviews: its rows, and from them to a policy's settings."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from riskplane.app.common.errors import Invalid
from riskplane.app.registry.notice_columns import KINDS
from riskplane.app.web.dashboard.forms import Form, as_typed
from riskplane.models.policy import (
    CreditScoreSettings,
    LimitedRole,
    NoticeSettings,
    NoticeTexts,
    OfferWording,
    Policy,
    TermLimit,
)
from riskplane.models.wording import listed

TITLES = {
    name: field.title or name
    for settings in (NoticeSettings, CreditScoreSettings, OfferWording, TermLimit)
    for name, field in settings.model_fields.items()
} | {
    name: str(Policy.model_fields[name].title)
    for name in ("notice", "review_reasons", "review_limits")
}


def choices(kinds: Mapping[str, str], setting: str, chosen: Iterable[str | None]) -> dict[str, str]:
    """Offer the columns that a setting may name, and those that it names already."""
    fitting = (name for name, kind in kinds.items() if kind in KINDS[setting])
    return {"": ""} | {name: name for name in (*fitting, *chosen) if name}


def offered(policy: Policy) -> dict[str, OfferWording]:
    """Return the wording of whatever a counter-offer may hold."""
    changed = [name for arm in policy.arms for one in arm.counteroffers for name in one.set]
    terms = (name for name in policy.term_names if changed)
    return dict.fromkeys([*changed, *terms], OfferWording()) | policy.notice.offer


def limits(policy: Policy) -> dict[tuple[str, str], TermLimit | None]:
    """Return each role's limit on each term, or None where the policy sets none."""
    return {
        (role, name): own.get(name)
        for role in get_args(LimitedRole)
        for own in [policy.review_limits.get(role, {})]
        for name in (*policy.term_names, *own)
    }


def read(form: Form, current: Policy) -> Policy:
    notice: dict[str, Any] = {
        name: _fixed_text(form, name, getattr(current.notice, name))
        for name in NoticeTexts.model_fields
    }
    notice |= {
        "addressee": _names(form, "addressee"),
        "credit_score": _credit_score(form),
        "acceptance": as_typed(form.text("acceptance", current.notice.acceptance)),
        "offer": {
            name: own
            for name, stored in offered(current).items()
            if (own := _offer_wording(form, name, stored))
        },
    }
    changes = {
        "notice": notice,
        "review_reasons": _texts_by_code(form.text("review_reasons"), "`review_reasons`"),
        "review_limits": _review_limits(form, current),
    }
    return Policy.model_validate(current.model_dump() | changes)


def _names(form: Form, setting: str) -> list[str]:
    return [name for control, name in form.fields if name and control.startswith(f"{setting}.")]


def _row(form: Form, row: str, parts: Iterable[str]) -> dict[str, str]:
    return {part: text for part in parts if (text := as_typed(form.text(f"{row}.{part}")))}


def _offer_wording(form: Form, name: str, stored: OfferWording) -> dict[str, Any]:
    typed: dict[str, Any] = _row(form, f"offer.{name}", OfferWording.model_fields)
    if lines := typed.get("categories"):
        # A stored category may hold a colon, so untouched lines are not parsed again.
        is_untouched = lines == as_typed("\n".join(map(": ".join, stored.categories.items())))
        box = f"the labels of {listed([name])}"
        typed["categories"] = stored.categories if is_untouched else _texts_by_code(lines, box)
    return typed


def _credit_score(form: Form) -> dict[str, Any] | None:
    typed = _row(form, "credit_score", CreditScoreSettings.model_fields)
    factors = _names(form, "key_factors")
    return {**typed, "key_factors": factors} if typed or factors else None


def _review_limits(form: Form, current: Policy) -> dict[str, dict[str, dict[str, str]]]:
    found: dict[str, dict[str, dict[str, str]]] = {}
    for role, name in limits(current):
        typed = _row(form, f"{role}.{name}", TermLimit.model_fields)
        if (is_free := form.filled(f"{role}.{name}.any")) and typed:
            raise Invalid(
                f"You typed a limit on the {role}'s {listed([name])}, and ticked that it may have "
                "any value. Untick the box, or clear the limit."
            )
        if typed or is_free:
            found.setdefault(role, {})[name] = typed
    return found


def _fixed_text(form: Form, name: str, stored: str | None) -> str | None:
    typed = as_typed(form.text(name))
    if not form.filled(f"{name}.left_out"):
        return typed or None
    if typed not in ("", as_typed(stored or "")):
        raise Invalid(
            f"You typed a text for `{name}`, and ticked that your notices have none. "
            "Untick the box, or clear the text."
        )
    return ""


def _texts_by_code(lines: str, box: str) -> dict[str, str]:
    texts: dict[str, str] = {}
    for number, line in enumerate(lines.replace("\r\n", "\n").split("\n"), 1):
        code, colon, sentence = (part.strip() for part in line.partition(":"))
        if line.strip() and not (code and colon and sentence):
            raise Invalid(f"Line {number} of {box} needs a code, a colon and a sentence.")
        if code in texts:
            raise Invalid(f"Line {number} of {box} gives the code {code!r} twice.")
        if code:
            texts[code] = sentence
    return texts
