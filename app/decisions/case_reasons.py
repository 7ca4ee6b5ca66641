"""The reasons that a declined applicant may be told, whether a model or a reviewer gives them.

An answer's sentence may be a default one, which is written for analysts. An applicant is told only
the lender's own sentences and the usual ones.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from riskplane.app.common.errors import Conflict, Invalid
from riskplane.app.db.tables import decisions, versions
from riskplane.app.decisions.answers import StatedReason
from riskplane.app.decisions.reading import Record
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_input_schema
from riskplane.models.deciding.editions import kind_of_older_reason
from riskplane.models.deciding.phrasebook import (
    USUAL_REASONS,
    Phrasebook,
    code_key,
    default_code,
    describe_value,
    neutral_code,
)
from riskplane.models.deciding.reasons import Reason, default_sentence
from riskplane.models.expressions.derived import Derivation
from riskplane.models.fields.contract import Contract, read_cell
from riskplane.models.fields.records import lists_of
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.policy import Policy
from riskplane.models.wording import listed

_USUAL = {reason.code or "": reason.text or "" for reason in USUAL_REASONS}
_USUAL_FOR_AN_UNUSABLE_VALUE = {"missing": "INCOMPLETE", "doubtful": "UNVERIFIED"}


class Statement(NamedTuple):
    """A reason that an applicant may be told, at once or when the lender has worded it."""

    code: str
    text: str
    to_word: str | None = None
    """What lacks a sentence, such as "'income' when it is missing". Then `text` is the default."""


class CaseReasons:
    """What a reviewer may choose for one decision, and what its notice says."""

    def __init__(self, connection: sa.Connection, record: Record) -> None:
        self._record = record
        self.then, self.today = (
            get_policy(connection, record["model"], number).policy.of_arm(record.get("arm"))
            for number in (record["policy_version"], None)
        )
        """The policy of the case's arm, on the day of the decision and as it is in force."""
        query = sa.select(versions.c.input_schema, decisions.c.inputs).where(
            versions.c.model == decisions.c.model,
            versions.c.version == decisions.c.version,
            decisions.c.id == record["decision_id"],
        )
        schema, self._matrix_row = connection.execute(query).one()
        self.schema = InputSchema.model_validate(schema)
        self.borrowed = {
            alias: get_input_schema(connection, one.model, one.version)
            for alias, one in self.then.models.items()
        }

    @cached_property
    def raised(self) -> dict[str, Statement]:
        """The answer's own reasons in today's wording, by their codes in the answer."""
        newest_first = self.today, self.then
        found = ((one["code"], self._state(one, newest_first)) for one in self._record["reasons"])
        return {code: statement for code, statement in found if statement}

    @cached_property
    def _by_code(self) -> dict[str, Statement]:
        """A code of the answer's keeps its meaning, even if today's policy gives it another."""
        known = dict(self.raised)
        usual = (Statement(code, text) for code, text in _USUAL.items())
        for statement in (*self.raised.values(), *_of_a_policy(self.today), *usual):
            known.setdefault(statement.code, statement)
        return known

    @cached_property
    def on_offer(self) -> dict[str, Statement]:
        """By code: the answer's own reasons, then today's policy's, and then the usual ones."""
        first_codes: dict[Statement, str] = {}
        for code, statement in self._by_code.items():
            first_codes.setdefault(statement, code)
        return {code: statement for statement, code in first_codes.items()}

    @property
    def digest(self) -> str:
        """It changes when what is on offer does, so that a page can tell that it is stale."""
        return hashlib.sha256(repr(self.on_offer).encode()).hexdigest()[:16]

    def choose(self, codes: Sequence[str]) -> list[StatedReason]:
        """Look up a reviewer's codes."""
        known = self._by_code
        if not codes:
            raise Invalid("A decline needs at least one of the `codes`.", field="codes")
        if unknown := [code for code in codes if code not in known]:
            raise Invalid(
                f"`codes`: no reason for a notice has the code {listed(unknown)}. "
                f"Use {listed(self.on_offer)}.",
                field="codes",
            )
        chosen = _each_once([known[code] for code in codes])
        return [StatedReason(code=one.code, text=one.text) for one in chosen]

    @cached_property
    def for_the_notice(self) -> list[Statement]:
        """A decline's principal reasons. If there are none, a person has to choose them.

        The wording of the decision's day comes first, so that a notice can be printed again.
        """
        record, oldest_first = self._record, (self.then, self.today)
        stated = {
            (reason["code"], reason["text"]): self._state(reason, oldest_first)
            for reason in record["reasons"]
        }
        found = list(stated.values())
        if review := record["review"]:
            # A review that was stored without codes holds reasons that no one chose, or its note.
            chosen = [(one["code"], one["text"]) for one in review["reasons"] if review["codes"]]
            found = [stated.get(words, Statement(*words)) for words in chosen]
        # No principal reason may be left out, so one that cannot be told holds back the others.
        return [] if None in found else _each_once(list(filter(None, found)))

    @property
    def are_still_to_choose(self) -> bool:
        return self._record["final_decision"] == "decline" and not self.for_the_notice

    def _state(self, reason: Reason, policies: Sequence[Policy]) -> Statement | None:
        """Word a reason by the first policy that can. None means that no wording could."""
        fired_rules = self._record.get("rules", ())
        kind = reason.get("kind") or kind_of_older_reason(reason, fired_rules, self._value_of)
        match kind:
            case "rule":
                return self._of_a_rule(reason, policies)
            case "missing" | "doubtful":
                code = _USUAL_FOR_AN_UNUSABLE_VALUE[kind]
                return Statement(code, self.today.review_reasons.get(code, _USUAL[code]))
            case "lost_points" | "below_best":
                return self._of_a_field(reason, policies)
            case "added_least" | "unchecked" | "cutoff":
                return None

    def _of_a_rule(self, reason: Reason, policies: Sequence[Policy]) -> Statement:
        """A later rule with the same code is the same rule only if its condition is."""
        code = reason["code"]
        fired = next(rule.when for rule in self.then.rules if rule.code == code)
        rules = (rule for policy in policies for rule in policy.rules)
        return Statement(code, next(r.text for r in rules if (r.code, r.when) == (code, fired)))

    def _of_a_field(self, reason: Reason, policies: Sequence[Policy]) -> Statement | None:
        field, cell = self._value_of(reason)
        for policy in policies:
            book, phrase = _phrase(field, cell, policy)
            if (text := book.texts[phrase]) and not text.isspace():
                return Statement(book.codes[phrase], text)
        if math.isnan(cell):
            when = " when it is missing"
        elif cell in field.special_codes:
            when = f" when it is {code_key(cell)}"
        elif phrase == book.first_neutral:  # No sentence is true of an out-of-range value.
            return None
        elif phrase >= book.first_particular:
            when = f" when it {describe_value(field, cell)}"
        else:
            when = ""
        return Statement(reason["code"], reason["text"], listed([field.name]) + when)

    def _value_of(self, reason: Reason) -> tuple[Field, float]:
        """Two models may read one field differently, so it is the one that words it as logged."""
        found = [one[reason["field"]] for one in self._values if reason["field"] in one]
        return max(found, key=lambda value: self._as_logged(*value) == reason["text"])

    def _as_logged(self, field: Field, cell: float) -> str:
        book, phrase = _phrase(field, cell, self.then)
        return book.texts[phrase] or default_sentence(field, cell, "lost_points")

    @cached_property
    def _values(self) -> list[dict[str | None, tuple[Field, float]]]:
        """The fields and cells of the version, and then of each model that a rule deferred to."""
        if len(self._matrix_row) != 8 * len(self.schema.fields):
            raise Conflict(
                "The log's entry is damaged, so its reasons cannot be worded.", code="damaged"
            )
        rows = [(self.schema, np.frombuffer(self._matrix_row, "<f8").tolist())]
        fired = (rule for rule in self.then.rules if rule.code in self._record.get("rules", ()))
        for alias in dict.fromkeys(rule.reasons_from for rule in fired if rule.reasons_from):
            rows.append((own := self.borrowed[alias], _cells(own, self._record["applicant"])))
        return [
            {field.name: (field, cell) for field, cell in zip(schema.fields, cells, strict=False)}
            for schema, cells in rows
        ]


def _cells(schema: InputSchema, applicant: Mapping[str, Any]) -> list[float]:
    """Read a borrowed version's row of the field matrix again, since the log does not keep it."""
    own = Contract(schema).own_fields(applicant)
    sent = [read_cell(field, own.get(field.name)) for field in schema.asked.fields]
    if not schema.derived:
        return sent
    derive = Derivation(schema)
    records = derive.formulas.records(lists_of([own], derive.formulas.lists))
    return list(derive(np.array([sent]), records)[0].tolist())


def _phrase(field: Field, cell: float, policy: Policy) -> tuple[Phrasebook, int]:
    book = Phrasebook(InputSchema(fields=(field,)), policy.reasons)
    return book, int(book.phrases(np.array([[cell]]))[0, 0])


def _of_a_policy(policy: Policy) -> Iterator[Statement]:
    for code, text in policy.review_reasons.items():
        yield Statement(code, text)
    for rule in policy.rules:
        yield Statement(rule.code, rule.text)
    for name, wording in policy.reasons.items():
        for when, own in wording.cases():
            if own.text and not own.text.isspace():
                unset = neutral_code(name, wording) if when else default_code(name)
                yield Statement(own.code or unset, own.text)


def _each_once(statements: Sequence[Statement]) -> list[Statement]:
    by_text: dict[str, Statement] = {}
    for statement in statements:
        by_text.setdefault(statement.text, statement)
    return list(by_text.values())
