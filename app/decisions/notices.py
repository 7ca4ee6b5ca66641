"""The adverse action notice of a final decline, as the parts that a letter is made of."""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field, computed_field

from riskplane.app.common.errors import Conflict
from riskplane.app.decisions.case_reasons import CaseReasons
from riskplane.app.decisions.channels import is_real_traffic
from riskplane.app.decisions.reading import Record
from riskplane.models.deciding.counteroffers import Counteroffer
from riskplane.models.deciding.strategy import MONEY, Shown
from riskplane.models.fields import schema
from riskplane.models.fields.contract import read_cell, read_word
from riskplane.models.parsing.column_names import names_a_price
from riskplane.models.parsing.nesting import flattened
from riskplane.models.parsing.spelling import date_of
from riskplane.models.policy import CreditScoreSettings, NoticeSettings, NoticeTexts, OfferWording
from riskplane.models.wording import listed

_MOST_KEY_FACTORS = 4
_INQUIRIES = re.compile("[ei]nquir", re.IGNORECASE)


class NoticeReason(BaseModel):
    code: str
    text: str | None = Field(description="Null until it is worded.")


class CreditScore(BaseModel):
    """The disclosure of FCRA section 615(a). What is missing is null."""

    score: float | None
    lowest: float | None
    highest: float | None
    date: dt.date | None
    source: str | None
    key_factors: list[str]


class OfferLine(BaseModel):
    name: str
    label: str
    value: Shown
    text: str = Field(description="The value, as the applicant reads it.")
    asked: str | None = Field(description="What was applied for. Null for a term.")


class NoticeOffer(BaseModel):
    changes: list[OfferLine]
    terms: list[OfferLine]
    acceptance: str


class MissingPart(BaseModel):
    part: Literal["addressee", "texts", "reasons", "credit_score"]
    remedy: str


class Notice(BaseModel):
    decision_id: str | None
    reference: str | None
    decided_on: dt.date
    addressee: list[str | None] = Field(description="Its lines, with null for a missing one.")
    texts: NoticeTexts = Field(description="Today's, since an old address is of no use.")
    reasons: list[NoticeReason] = Field(description="The principal ones, in order.")
    counteroffer: NoticeOffer | None
    credit_score: CreditScore | None = Field(description="Null if none was used.")
    missing: list[MissingPart]
    trial: bool = Field(description="The applicant was only tried in the dashboard.")

    @computed_field(description="Send it only if this is true.")  # type: ignore[prop-decorator]
    @property
    def ready(self) -> bool:
        return not self.missing and not self.trial


class _Applicant:
    """A logged applicant's values, as they were read on the day of the decision."""

    def __init__(self, record: Record, case: CaseReasons) -> None:
        self.scored = {
            name: field
            for one in (*case.borrowed.values(), case.schema)
            for name, field in one.known.items()
        }
        self._inputs = case.then.input_fields
        self._fields = self._inputs | self.scored
        self._values = flattened(record["applicant"], frozenset(self._fields))

    def value(self, name: str | None) -> float | str | None:
        """Return a number, a text or a date as 2026-01-31. None is null, or was not logged."""
        if name not in self._fields or (sent := self._values.get(name)) is None:
            return None
        with suppress(ValueError):  # A field that no rule reads may hold anything.
            if (field := self._fields[name]).kind == "category":
                word = read_word(field, sent)
                return None if word is None else str(field.known_spelling(word))
            if not math.isnan(cell := read_cell(field, sent)):
                return str(date_of(cell)) if field.kind == "date" else cell
        return None

    def text(self, name: str | None) -> str | None:
        value = self.value(name)
        return f"{value:.15g}" if isinstance(value, float) else value

    def day(self, name: str | None) -> dt.date | None:
        try:
            return dt.datetime.fromisoformat(self.text(name) or "").date()
        except ValueError:
            return None

    def unit(self, name: str) -> str:
        return self._fields[name].spelling.unit

    def has_no_score(self, name: str) -> bool:
        """Say whether it holds a special code, or a null that the model knows from training."""
        own, value = self.scored.get(name), self.value(name)
        if value is None:
            return own is not None and own.nullable
        return any(one and value in one.special_codes for one in (own, self._inputs.get(name)))


def notice_of(connection: sa.Connection, record: Record) -> Notice:
    _require_a_final_decline(record)
    case, review = CaseReasons(connection, record), record["review"]
    applicant, then, today = _Applicant(record, case), case.then.notice, case.today.notice
    # The settings of the decision's day know what its columns meant, and which bureau it used.
    lines = {name: applicant.text(name) for name in then.addressee or today.addressee}
    score = _credit_score(then.credit_score or today.credit_score, applicant)
    texts = NoticeTexts(**today.model_dump(include=set(NoticeTexts.model_fields)))
    by_a_person = review and record["decision"] != "decline" and review["at"]
    offer = record.get("counteroffer")
    return Notice(
        decision_id=record["decision_id"],
        reference=record["reference"],
        decided_on=dt.datetime.fromisoformat(by_a_person or record["created_at"]).date(),
        addressee=list(lines.values()),
        texts=texts,
        reasons=[
            NoticeReason(code=one.code, text=None if one.to_word else one.text)
            for one in case.for_the_notice
        ],
        counteroffer=_offer(offer, applicant, today) if offer else None,
        credit_score=score,
        missing=list(_gaps(lines, case, texts, score)),
        trial=not is_real_traffic(record["channel"]),
    )


def _require_a_final_decline(record: Record) -> None:
    if record["final_decision"] != "decline":
        is_case = is_real_traffic(record["channel"])
        standing = {
            "approve": "was approved",
            "refer": "waits for a review" if is_case else "was only tried",
            None: "has only a grade",
        }
        now = standing[record["final_decision"] or record["decision"]]
        raise Conflict(f"A notice is for a final decline, and this application {now}.")


def _credit_score(columns: CreditScoreSettings | None, applicant: _Applicant) -> CreditScore | None:
    if columns is None:
        return None
    score = applicant.value(columns.score)
    factors = list(dict.fromkeys(filter(None, map(applicant.text, columns.key_factors))))
    # Key factors beside a null show that there was a score, which was not sent.
    was_withheld = score is None and bool(factors)
    if columns.score and applicant.has_no_score(columns.score) and not was_withheld:
        return None
    low, high = schema.closed((columns.lowest, columns.highest))
    return CreditScore(
        score=score if isinstance(score, float) and low <= score <= high else None,
        lowest=columns.lowest,
        highest=columns.highest,
        date=applicant.day(columns.date),
        source=(columns.source or "").strip() or None,
        key_factors=_key_factors(factors),
    )


def _key_factors(factors: list[str]) -> list[str]:
    """Keep the first four, or five if inquiries is one, which is then never left out."""
    first, rest = factors[:_MOST_KEY_FACTORS], factors[_MOST_KEY_FACTORS:]
    if not any(map(_INQUIRIES.search, factors)):
        return first
    return first + [*filter(_INQUIRIES.search, rest), *rest][:1]


def _offer(offer: Counteroffer, applicant: _Applicant, settings: NoticeSettings) -> NoticeOffer:
    def lines(values: Mapping[str, Shown], are_changes: bool) -> Iterator[OfferLine]:
        for name, value in values.items():
            # The lender's profit and loss are no terms of the loan.
            own = settings.offer.get(name, OfferWording(left_out=name in MONEY and not are_changes))
            if own.left_out:
                continue
            read_in = applicant.unit(name) if are_changes else ""
            is_a_rate = names_a_price(name) and isinstance(value, float) and value < 1
            unit = own.unit or read_in or "%" * is_a_rate
            times = 100 if unit == "%" != read_in else 1
            asked, words = applicant.value(name) if are_changes else None, name.replace("_", " ")
            if isinstance(value, bool) and isinstance(asked, float):
                asked = bool(asked)
            yield OfferLine(
                name=name,
                label=own.label or ("APR" if name == "apr" else words[0].upper() + words[1:]),
                value=value,
                text=_written(value, own, unit, times),
                asked=None if asked is None else _written(asked, own, unit, times),
            )

    return NoticeOffer(
        changes=list(lines(offer["changes"], are_changes=True)),
        terms=list(lines(offer["terms"], are_changes=False)),
        acceptance=settings.acceptance,
    )


def _written(value: Shown, wording: OfferWording, unit: str, times: int) -> str:
    """Write every digit, since this is the offer. A currency's sign goes in front."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if value is None or isinstance(value, str):
        return wording.label_of(str(value))
    number = (Decimal(str(value)) * times).normalize()
    if unit and unicodedata.category(unit[-1]) == "Sc":
        has_tenths = number.as_tuple().exponent == -1
        return f"{unit}{number:,f}" + "0" * has_tenths
    return f"{number:,f}{'' if unit == '%' else ' '}{unit}".strip()


def _gaps(
    lines: Mapping[str, str | None],
    case: CaseReasons,
    texts: NoticeTexts,
    score: CreditScore | None,
) -> Iterator[MissingPart]:
    if unsent := [name for name, line in lines.items() if line is None]:
        remedy = f"Add the address yourself: the application came without {listed(unsent)}."
        yield MissingPart(part="addressee", remedy=remedy)
    for subject in filter(None, (one.to_word for one in case.for_the_notice)):
        remedy = f"Write a sentence for {subject}, under Policy › Reasons."
        yield MissingPart(part="reasons", remedy=remedy)
    if not case.for_the_notice:
        remedy = "A person has to choose its reasons, on the decision's page."
        yield MissingPart(part="reasons", remedy=remedy)
    if lacking := [f"`{name}`" for name, value in score or () if value in (None, [])]:
        remedy = f"Complete the credit score yourself: it has no usable {', '.join(lacking)}."
        yield MissingPart(part="credit_score", remedy=remedy)
    if unset := [f"`{name}`" for name, text in texts if text is None]:
        remedy = f"Set the texts {', '.join(unset)}, under Policy › Notice."
        yield MissingPart(part="texts", remedy=remedy)
