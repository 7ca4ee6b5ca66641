"""What a declined applicant is told: the reasons as they may be stated, and the notice.

An answer's sentence may be a default one, which is written for analysts. An applicant is told only
the lender's own sentences and the usual ones.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from riskplane.app.common.errors import Conflict, Invalid
from riskplane.app.db.tables import decisions, versions
from riskplane.app.decisions.answers import StatedReason
from riskplane.app.decisions.channels import is_real_traffic
from riskplane.app.decisions.reading import Record
from riskplane.app.registry.policies import get_policy
from riskplane.models.deciding.editions import kind_of_older_reason
from riskplane.models.deciding.phrasebook import (
    USUAL_REASONS,
    Phrasebook,
    code_key,
    default_code,
    describe_value,
    neutral_code,
)
from riskplane.models.deciding.reasons import Reason
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.policy import NoticeTexts, Policy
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
        self._then = get_policy(connection, record["model"], record["policy_version"]).policy
        self.policy_in_force = get_policy(connection, record["model"]).policy
        query = sa.select(versions.c.input_schema, decisions.c.inputs).where(
            versions.c.model == decisions.c.model,
            versions.c.version == decisions.c.version,
            decisions.c.id == record["decision_id"],
        )
        schema, self._matrix_row = connection.execute(query).one()
        self._fields = {field.name: field for field in InputSchema.model_validate(schema).fields}

    @cached_property
    def raised(self) -> dict[str, Statement]:
        """The answer's own reasons in today's wording, by their codes in the answer."""
        newest_first = self.policy_in_force, self._then
        found = ((one["code"], self._state(one, newest_first)) for one in self._record["reasons"])
        return {code: statement for code, statement in found if statement}

    @cached_property
    def _by_code(self) -> dict[str, Statement]:
        """A code of the answer's keeps its meaning, even if today's policy gives it another."""
        known = dict(self.raised)
        usual = (Statement(code, text) for code, text in _USUAL.items())
        for statement in (*self.raised.values(), *_of_a_policy(self.policy_in_force), *usual):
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
        record, oldest_first = self._record, (self._then, self.policy_in_force)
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
                return Statement(code, self.policy_in_force.review_reasons.get(code, _USUAL[code]))
            case "lost_points" | "below_best":
                return self._of_a_field(reason, policies)
            case "added_least" | "unchecked" | "cutoff":
                return None

    def _of_a_rule(self, reason: Reason, policies: Sequence[Policy]) -> Statement:
        """A later rule with the same code is the same rule only if its condition is."""
        code = reason["code"]
        fired = next(rule.when for rule in self._then.rules if rule.code == code)
        rules = (rule for policy in policies for rule in policy.rules)
        return Statement(code, next(r.text for r in rules if (r.code, r.when) == (code, fired)))

    def _of_a_field(self, reason: Reason, policies: Sequence[Policy]) -> Statement | None:
        field, cell = self._value_of(reason)
        for policy in policies:
            book = Phrasebook(InputSchema(fields=(field,)), policy.reasons)
            phrase = int(book.phrases(np.array([[cell]]))[0, 0])
            if (text := book.texts[phrase]) and not text.isspace():
                return Statement(book.codes[phrase], text)
        if math.isnan(cell):
            when = " when it is missing"
        elif cell in field.special_codes:
            when = f" when it is {code_key(cell)}"
        elif phrase == book.first_neutral:  # No sentence is true of a value that is in doubt.
            return None
        elif phrase >= book.first_particular:
            when = f" when it {describe_value(field, cell)}"
        else:
            when = ""
        return Statement(reason["code"], reason["text"], listed([field.name]) + when)

    def _value_of(self, reason: Reason) -> tuple[Field, float]:
        if len(self._matrix_row) != 8 * len(self._fields):
            raise Conflict(
                "The log's entry is damaged, so its reasons cannot be worded.", code="damaged"
            )
        name, cells = reason["field"] or "", np.frombuffer(self._matrix_row, "<f8")
        return self._fields[name], float(cells[list(self._fields).index(name)])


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


@dataclass(frozen=True)
class Notice:
    decision_id: str | None
    reference: str | None
    decided_on: date
    sentences: list[str | None]
    """The principal reasons, with None for each that is not yet worded."""
    to_word: list[str]
    texts: NoticeTexts
    """Today's, since an address that has changed is of no use to the applicant."""

    @property
    def unset_texts(self) -> list[str]:
        return [name for name, text in self.texts if text is None]

    @property
    def is_ready(self) -> bool:
        return bool(self.sentences) and not self.to_word and not self.unset_texts


def notice_of(connection: sa.Connection, record: Record) -> Notice:
    if record["final_decision"] != "decline":
        is_case = is_real_traffic(record["channel"])
        standing = {
            "approve": "was approved",
            "refer": "waits for a review" if is_case else "was only tried",
            None: "has only a grade",
        }
        now = standing[record["final_decision"] or record["decision"]]
        raise Conflict(f"A notice is for a final decline, and this application {now}.")
    reasons, review = CaseReasons(connection, record), record["review"]
    by_a_person = review and record["decision"] != "decline" and review["at"]
    return Notice(
        record["decision_id"],
        record["reference"],
        datetime.fromisoformat(by_a_person or record["created_at"]).date(),
        [None if one.to_word else one.text for one in reasons.for_the_notice],
        [one.to_word for one in reasons.for_the_notice if one.to_word],
        reasons.policy_in_force.notice,
    )
