"""The form for the wording of reasons: its rows, and from them to a policy's wording and back.

A row for all fields fills in the blank rows of its case, such as the code -9. So the policy holds
every field's own wording, and the form shows what they have in common once.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import TypeAdapter

from riskplane.app.web.dashboard.forms import Form
from riskplane.models.deciding.phrasebook import (
    USUAL_REASONS,
    code_key,
    default_code,
    neutral_code,
    value_named,
    worded_values,
)
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.policy import Policy, ReasonWording, Wording

PARTS = {part: field.title or part for part, field in Wording.model_fields.items()}

_WORDING = TypeAdapter(dict[str, ReasonWording])
_USUAL_CODES = {usual.text: usual.code for usual in USUAL_REASONS}
_MOST_CATEGORIES = 30
_NO_WORDING = Wording()


@dataclass(frozen=True)
class Row:
    key: str
    """The suffix of the names of its two controls."""
    label: str
    """Its case: "missing", a value, or nothing for the field's ordinary values."""
    value: float | None = None
    """The value as it is encoded in the field matrix."""
    is_expected: bool = True
    """Whether it counts as lacking wording when blank."""
    shared_key: str | None = None


class WordingForm:
    def __init__(self, schema: InputSchema) -> None:
        self.fields = schema.fields
        counts = Counter(code for field in self.fields for code in field.special_codes)
        codes = sorted(code for code, count in counts.items() if count > 1)
        self._shared_keys = {code: f"all.{at}" for at, code in enumerate(codes)}
        self.shared = [Row("all.missing", "missing")]
        self.shared += [Row(key, code_key(code)) for code, key in self._shared_keys.items()]
        self.rows = [self._rows_of(at, field) for at, field in enumerate(self.fields)]

    def shown(self, policy: Policy) -> dict[str, Wording]:
        """Return what each row holds under this policy, by the row's key."""
        shown = {
            row.key: _wording_of(field, row, policy.reasons)
            for field, rows in zip(self.fields, self.rows, strict=True)
            for row in rows
        }
        for shared in self.shared:
            keys = [row.key for rows in self.rows for row in rows if row.shared_key == shared.key]
            counts = Counter(shown[key] for key in keys)
            shown[shared.key] = _NO_WORDING
            # A blank row takes the shared wording, so there can be none while a field has none.
            if _NO_WORDING not in counts and max(counts.values(), default=0) > 1:
                shown[shared.key] = common = counts.most_common(1)[0][0]
                shown |= {key: _NO_WORDING for key in keys if shown[key] == common}
        return shown

    def read(self, form: Form, current: Policy) -> Policy:
        """Return `current` as reworded. Fields and values that have no row keep their wording."""
        shown = self.shown(current)

        def typed(key: str) -> dict[str, str]:
            parts = {part: form.text(f"{part}.{key}").strip() for part in PARTS}
            if parts["text"] != shown[key].text:
                parts["code"] = parts["code"] or _USUAL_CODES.get(parts["text"]) or ""
            return {part: text for part, text in parts.items() if text}

        reasons = current.model_dump()["reasons"]
        for field, rows in zip(self.fields, self.rows, strict=True):
            ordinary, missing, *values = (
                typed(row.key) or (typed(row.shared_key) if row.shared_key else {}) for row in rows
            )
            by_value = reasons.get(field.name, {}).get("when_value", {})
            spelled = {value_named(field, key): key for key in by_value}
            for row, words in zip(rows[2:], values, strict=True):
                by_value[spelled.get(row.value, row.label)] = words
            cases = {
                "when_missing": missing,
                "when_value": {k: w for k, w in by_value.items() if w},
            }
            reasons[field.name] = ordinary | {case: own for case, own in cases.items() if own}
        kept = _WORDING.validate_python({name: own for name, own in reasons.items() if own})
        return current.model_copy(update={"reasons": kept})

    def defaults(self, policy: Policy) -> dict[str, Wording]:
        """Return the wording that each row would have if it were left blank, by the row's key."""
        shown, defaults = self.shown(policy), {}
        for field, (ordinary, *others) in zip(self.fields, self.rows, strict=True):
            own = policy.reasons.get(field.name, ReasonWording())
            for row in (ordinary, *others):
                code = neutral_code(field.name, own) if row.label else default_code(field.name)
                text = f"{field.name} is {row.label or '…'}, which lowered the score"
                if row.value is not None and row.value not in field.special_codes:
                    code, text = own.code or default_code(field.name), own.text or text
                shared = shown[row.shared_key] if row.shared_key else _NO_WORDING
                defaults[row.key] = Wording.model_construct(
                    code=shared.code or code, text=shared.text or text
                )
        return defaults

    def _rows_of(self, at: int, field: Field) -> list[Row]:
        rows = [
            Row(str(at), ""),
            Row(f"{at}.missing", "missing", None, field.nullable, "all.missing"),
        ]
        for n, code in enumerate(field.special_codes):
            rows.append(Row(f"{at}.{n}", code_key(code), code, True, self._shared_keys.get(code)))
        if len(field.categories) <= _MOST_CATEGORIES:
            rows += [Row(f"{at}.{n}", name, n, False) for n, name in enumerate(field.categories)]
        return rows


def _wording_of(field: Field, row: Row, reasons: Mapping[str, ReasonWording]) -> Wording:
    own = reasons.get(field.name, ReasonWording())
    if row.value is not None:
        return worded_values(field, own).get(row.value, _NO_WORDING)
    if row.label:
        return own.when_missing or _NO_WORDING
    return Wording(code=own.code, text=own.text)
