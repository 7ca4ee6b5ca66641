"""Checking the lender's wording of reasons against the fields that a model's versions score."""

from collections.abc import Collection, Mapping, Sequence

import pydantic
import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.db.tables import versions
from riskplane.app.registry.versions import Version, get_input_schema
from riskplane.models.deciding.phrasebook import code_key, value_named, worded_values
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.parsing.spelling import category_key
from riskplane.models.policy import Policy, ReasonWording, Rule, Wording
from riskplane.models.wording import listed, suggestion


class Unworded(pydantic.BaseModel):
    """The fields, nulls and special codes whose reason has only a default sentence."""

    fields: list[str] = pydantic.Field(description="For their ordinary values.")
    when_missing: list[str] = pydantic.Field(description="Of the fields that had null in training.")
    when_value: dict[str, list[str]] = pydantic.Field(description="Special codes, by field.")


def giving_reasons(connection: sa.Connection, version: Version, policy: Policy) -> InputSchema:
    """Return the version's fields, and then those of the models that a rule takes reasons from.

    A field of several models is given once, with the special codes and categories of them all.
    """
    fields = {field.name: field for field in version.input_schema.fields}
    for one in policy.giving_reasons:
        for field in get_input_schema(connection, one.model, one.version).fields:
            own = fields.get(field.name, field)
            unseen = (c for c in field.categories if category_key(c) not in own.category_codes)
            fields[field.name] = Field(
                **{name: getattr(own, name) for name in Field.model_fields}
                | {
                    "nullable": own.nullable or field.nullable,
                    "special_codes": [*dict.fromkeys(own.special_codes + field.special_codes)],
                    "categories": [*own.categories, *unseen],
                }
            )
    return InputSchema(fields=tuple(fields.values()))


def find_unworded(schema: InputSchema, reasons: Mapping[str, ReasonWording]) -> Unworded:
    unworded = Unworded(fields=[], when_missing=[], when_value={})
    for field in schema.fields:
        own = reasons.get(field.name, ReasonWording())
        worded = {value for value, words in worded_values(field, own).items() if words.text}
        has_every_category = field.categories and len(worded) == len(field.categories)
        if not own.text and not has_every_category:
            unworded.fields.append(field.name)
        if field.nullable and not (own.when_missing or Wording()).text:
            unworded.when_missing.append(field.name)
        if codes := [code_key(code) for code in field.special_codes if code not in worded]:
            unworded.when_value[field.name] = codes
    return unworded


def wording_warnings(connection: sa.Connection, version: Version, policy: Policy) -> list[str]:
    """Name what a version may give as a reason, and no notice could yet print."""
    unworded = find_unworded(giving_reasons(connection, version, policy), policy.reasons)
    lacking = [
        which.format(listed(names, most=3))
        for which, names in (
            ("{}", unworded.fields),
            ("a missing value in {}", unworded.when_missing),
            ("the special codes of {}", list(unworded.when_value)),
        )
        if names
    ]
    return version.output.notice_warnings(lacking)


def check_wording(
    connection: sa.Connection, name: str, policy: Policy, reworded: Collection[str]
) -> None:
    """Refuse wording for a field or a value that no version of the model, or borrowed one, knows.

    `Policy` does not check this itself, since a stored policy must load whatever it holds.
    Only the `reworded` fields count, since wording may outlast the model that it was written for.
    """
    known: dict[str, list[Field]] = {}
    reasons = {field: policy.reasons[field] for field in reworded}
    models = {name, *(one.model for one in policy.borrowed)}
    stored = sa.select(versions.c.input_schema).where(versions.c.model.in_(models))
    for schema in connection.scalars(stored):
        for field in (*schema["fields"], *schema.get("dropped", ())):
            known.setdefault(field["name"], [])
            if field["name"] in reasons and reasons[field["name"]].when_value:
                known[field["name"]].append(Field.model_validate(field))
    if unknown := sorted(reasons.keys() - known):
        raise Invalid(f"No version of {name!r} scores {', '.join(map(repr, unknown))}.")
    for field, wording in reasons.items():
        _check_values(known[field], wording)


def refuse_unprintable(field: str, wording: ReasonWording) -> None:
    for when, own in wording.cases():
        for part in Wording.model_fields:
            text = getattr(own, part) or ""
            if "\0" in text:
                raise Invalid(f"`{part}` in {field!r}{when} must not contain a NUL character.")
            if text.isspace():
                raise Invalid(f"`{part}` in {field!r}{when} must not be blank.")


def check_review_codes(policy: Policy) -> None:
    """A reviewer chooses by code, so a code of `review_reasons` must have only one sentence."""
    of_fields = (own for wording in policy.reasons.values() for _, own in wording.cases())
    others: list[Rule | Wording] = [*(r for arm in policy.arms for r in arm.rules), *of_fields]
    for other in others:
        if other.code in policy.review_reasons and other.text != policy.review_reasons[other.code]:
            raise Invalid(
                f"`review_reasons` and a {'rule' if isinstance(other, Rule) else 'field'} both "
                f"have the code {other.code!r}. Give one of them another.",
                field="review_reasons",
            )


def _check_values(in_each_version: Sequence[Field], wording: ReasonWording) -> None:
    keys: dict[tuple[int, float], str] = {}
    for key in wording.when_value:
        newest = in_each_version[-1]
        start = f"`when_value` of {newest.name!r} names {listed([key])}"
        values = enumerate(value_named(field, key) for field in in_each_version)
        meanings = [(version, value) for version, value in values if value is not None]
        if not meanings and newest.kind == "number":
            raise Invalid(f"{start}, which is not a number. For null, use `when_missing`.")
        if not meanings:
            raise Invalid(
                f"{start}, which is not one of its categories.{suggestion(key, newest.categories)} "
                f"They are {listed(newest.categories)}."
            )
        for meaning in meanings:
            if (other := keys.setdefault(meaning, key)) != key:
                raise Invalid(f"{start} and {listed([other])}, which are the same value.")
