"""A person's decision on a case. It stands beside the answer, which never changes."""

from datetime import date
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field
from pydantic_core import to_json

from riskplane.app import audit, monitoring
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Conflict, Invalid
from riskplane.app.common.text import Grounds, Label
from riskplane.app.db.paging import first_rows
from riskplane.app.db.tables import AWAITING_REVIEW, decisions, now
from riskplane.app.decisions.answers import Review, StatedReason
from riskplane.app.decisions.reading import (
    ENTRIES,
    DecisionFilter,
    Record,
    as_record,
    get_decision,
)
from riskplane.app.decisions.writing import Channel
from riskplane.app.registry.policies import get_policy
from riskplane.models.deciding.reasons import IN_DOUBT, MOST_REASONS
from riskplane.models.deciding.usual_reasons import USUAL_REASONS
from riskplane.models.policy import UNCHECKED
from riskplane.models.wording import listed

_USUAL = {reason.code or "": reason.text or "" for reason in USUAL_REASONS}


class Verdict(BaseModel, extra="forbid"):
    decision: Literal["approve", "decline"]
    reason: Grounds
    codes: list[Annotated[str, Field(max_length=50)]] = Field(
        [],
        max_length=MOST_REASONS,
        description="A decline's reasons, for its notice: the answer's, the policy's or the usual "
        "ones. Omitted: those it was referred for, or if there are none, `reason` itself.",
    )


class WhichCases(BaseModel, extra="forbid"):
    model: Label | None = None
    since: date | None = Field(None, description="The first day, in UTC.")
    channel: Channel | None = Field(None, description="Such as `api`, to leave out scored files.")
    after: int | None = Field(None, ge=0, lt=2**63)
    limit: int = Field(100, ge=1, le=1_000)


class ReviewQueue(BaseModel):
    decisions: list[Record]
    waiting: int = Field(description="On all pages.")
    next: int | None = Field(description="Pass it as `after` for the next, newer page.")


def review_queue(connection: sa.Connection, which: WhichCases) -> ReviewQueue:
    """Referred and not yet reviewed, oldest first."""
    days = DecisionFilter(since=which.since).conditions()
    by_channel = [decisions.c.channel == which.channel] if which.channel else []
    # As an expression, or SQLite would go through all the model's decisions by their own index.
    by_model = [decisions.c.model + "" == which.model] if which.model else []
    wanted = sa.and_(AWAITING_REVIEW, *days, *by_channel, *by_model)
    query = ENTRIES.where(wanted, decisions.c.seq > (which.after or 0))
    rows, more = first_rows(connection, query.order_by(decisions.c.seq), which.limit)
    counted = sa.select(sa.func.count()).select_from(decisions).where(wanted)
    return ReviewQueue(
        decisions=list(map(as_record, rows)),
        waiting=connection.execute(counted).scalar_one(),
        next=rows[-1].seq if more else None,
    )


def review(engine: sa.Engine, decision_id: str, verdict: Verdict, caller: Caller) -> Record:
    """An underwriter decides a referral, and an approver may override any decision. Only once."""
    this = decisions.c.id == decision_id
    with engine.begin() as connection:
        monitoring.withdraw(connection, this)  # it also makes two reviewers take turns
        record = get_decision(connection, decision_id)
        _check(record, verdict, caller)
        given = Review(
            decision=verdict.decision,
            reason=verdict.reason,
            codes=verdict.codes,
            reasons=_reasons(connection, record, verdict),
            reviewer=caller.name,
            at=now().isoformat(),
        )
        connection.execute(
            decisions.update()
            .where(this)
            .values(reviewed_decision=verdict.decision, review=to_json(given).decode())
        )
        # The reason may describe the applicant, so it is kept where an erasure will reach it.
        audit.record(
            connection,
            caller.name,
            "review",
            model=record["model"],
            decision_id=decision_id,
            answered=record["decision"],
            decision=verdict.decision,
        )
        return get_decision(connection, decision_id)


def reasons_on_offer(connection: sa.Connection, record: Record) -> dict[str, str]:
    """By code: the answer's own, then the rules and wording of its day, then the usual ones."""
    policy = get_policy(connection, record["model"], record["policy_version"]).policy
    worded = [own for wording in policy.reasons.values() for _, own in wording.cases()]
    offered: dict[str, str] = {}
    for code, text in (
        *((reason["code"], reason["text"]) for reason in sendable_reasons(record)),
        *((rule.code, rule.text) for rule in policy.rules),
        *((own.code, own.text) for own in worded),
        *_USUAL.items(),
    ):
        if code and text:
            offered.setdefault(code, text)
    return offered


def sendable_reasons(record: Record) -> list[StatedReason]:
    """The answer's, with what it tells an underwriter put into words for the applicant."""
    sendable: dict[str, str] = {}
    for reason in record["reasons"]:
        code, text = reason["code"], reason["text"]
        if code == UNCHECKED and not reason["field"]:  # a fault of the strategy's, and no reason
            continue
        if code == UNCHECKED or text.endswith(f"is missing, which {IN_DOUBT}"):
            code, text = "INCOMPLETE", _USUAL["INCOMPLETE"]
        elif text.endswith(f", which {IN_DOUBT}"):
            code, text = "UNVERIFIED", _USUAL["UNVERIFIED"]
        sendable.setdefault(code, text)
    return [StatedReason(code=code, text=text) for code, text in sendable.items()]


def _check(record: Record, verdict: Verdict, caller: Caller) -> None:
    if earlier := record["review"]:
        raise Conflict(
            f"Nothing was changed: {earlier['reviewer']!r} has reviewed this case already, "
            f"and the final decision is {earlier['decision']}."
        )
    if record["decision"] is None:
        raise Conflict("A rating model makes no decision, so there is none to review.")
    if record["decision"] != "refer":
        caller.require(Permission.OVERRIDE)
    if record["decision"] == verdict.decision:
        raise Conflict(f"Nothing was changed: the decision is {verdict.decision} already.")


def _reasons(connection: sa.Connection, record: Record, verdict: Verdict) -> list[StatedReason]:
    if verdict.decision == "approve":
        if verdict.codes:
            raise Invalid("`codes` are the reasons for a decline. An approval takes none.")
        return []
    if not verdict.codes:
        return sendable_reasons(record) or [StatedReason(code="REVIEW", text=verdict.reason)]
    offered = reasons_on_offer(connection, record)
    if unknown := [code for code in verdict.codes if code not in offered]:
        raise Invalid(f"`codes`: no reason has the code {listed(unknown)}. Use {listed(offered)}.")
    return [StatedReason(code=code, text=offered[code]) for code in dict.fromkeys(verdict.codes)]
