"""A person's decision on a case. It stands beside the answer, which never changes."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal, cast

import sqlalchemy as sa
from pydantic import BaseModel, Field, FiniteFloat, StrictBool
from pydantic_core import to_json

from riskplane.app import audit
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Conflict, Forbidden, Invalid
from riskplane.app.common.request_values import Grounds, Label
from riskplane.app.db.paging import first_rows
from riskplane.app.db.tables import AWAITING_REVIEW, decisions, now
from riskplane.app.decisions.answers import LaterChoice, Review
from riskplane.app.decisions.approved_terms import Amended, Offer
from riskplane.app.decisions.case_reasons import CaseReasons
from riskplane.app.decisions.changes import LOG_LOCK, amend
from riskplane.app.decisions.channels import REAL_TRAFFIC, Channel, is_real_traffic
from riskplane.app.decisions.reading import (
    ENTRIES,
    DecisionFilter,
    Record,
    as_records,
    get_decision,
)
from riskplane.app.decisions.review_limits import require_within_limits
from riskplane.app.registry import proposals
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.proposals import OverrideProposal, Proposal
from riskplane.app.registry.versions import get_version
from riskplane.app.webhooks.events import announce
from riskplane.models.deciding.reasons import MOST_REASONS
from riskplane.models.policy import MOST_RULES, MOST_TERMS
from riskplane.models.wording import listed


class Verdict(BaseModel, extra="forbid"):
    decision: Literal["approve", "decline"]
    reason: Grounds = Field(description="A note that stays with the case. No notice prints it.")
    codes: list[Annotated[str, Field(max_length=50)]] = Field(
        [],
        max_length=MOST_REASONS,
        description="A decline needs them. They are the reasons for its notice: the answer's, the "
        "policy's or the usual ones.",
    )
    terms: dict[Label, StrictBool | FiniteFloat | Label] = Field(
        {},
        max_length=MOST_TERMS,
        description="For an approval, in place of those that the table of terms gives. They are "
        "needed where it gives none, and must be within the policy's limits for your role. The "
        "terms that depend on them are worked out again, or else left out.",
    )
    sets_aside: list[Annotated[str, Field(max_length=50)]] = Field(
        [],
        max_length=MOST_RULES,
        description="For an approver who lends all the same: the code of each decline rule that "
        "fires on your `terms`, or cannot be checked on them.",
    )
    conditions: list[Grounds] = Field(
        [], max_length=20, description="For an approval: what must hold before the loan is made."
    )


class BreaksRules(Invalid):
    """An approver's terms break rules that they have not set aside."""

    def __init__(self, message: str, rules: list[str]) -> None:
        super().__init__(message, field="sets_aside")
        self.rules = rules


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
    """List the real referrals that wait for a review, oldest first."""
    days = DecisionFilter(since=which.since).conditions()
    by_channel = [decisions.c.channel == which.channel] if which.channel else []
    # Adding "" stops SQLite from scanning all the model's decisions by their own index.
    by_model = [decisions.c.model + "" == which.model] if which.model else []
    wanted = sa.and_(AWAITING_REVIEW, REAL_TRAFFIC, *days, *by_channel, *by_model)
    query = ENTRIES.where(wanted, decisions.c.seq > (which.after or 0))
    rows, more = first_rows(connection, query.order_by(decisions.c.seq), which.limit)
    counted = sa.select(sa.func.count()).select_from(decisions).where(wanted)
    return ReviewQueue(
        decisions=as_records(connection, rows),
        waiting=connection.execute(counted).scalar_one(),
        next=rows[-1].seq if more else None,
    )


def review(
    engine: sa.Engine,
    decision_id: str,
    verdict: Verdict,
    caller: Caller,
    offer: Offer,
    *,
    change_control: bool,
) -> Record | Proposal:
    """An underwriter decides a referral, and an approver may override any decision. Only once.

    A decline whose notice has no reason may be declined again, to give it some. Under change
    control, an override or the setting aside of a rule is only proposed.
    """
    amended = offer.amended(verdict.terms)  # It may compile a strategy, so no lock is held yet.
    with engine.begin() as connection:
        record = _lock_case(connection, decision_id)
        version = get_version(connection, record["model"], record["version"])
        version.require_pd("it makes no decision to review")
        reasons = CaseReasons(connection, record)
        _check(record, verdict, caller, reasons)
        given = _as_review(verdict, caller, reasons, amended)
        if earlier := record["review"]:
            later = LaterChoice(reviewer=caller.name, reason=verdict.reason, at=given["at"])
            given = earlier | {"codes": given["codes"], "reasons": given["reasons"]}
            given["codes_chosen"] = later
        elif change_control:
            _require_no_proposal(connection, decision_id)
            if record["decision"] not in ("refer", verdict.decision) or "sets_aside" in given:
                return _propose_override(connection, record, given)
        return _store(connection, record, given, caller)


def approve_override(
    connection: sa.Connection, proposal: OverrideProposal, caller: Caller, reason: str
) -> Record:
    """Store the review as it was proposed, with the terms or reasons that both people saw.

    Its terms must be within the second person's limits, as they are today.
    """
    caller.require(Permission.OVERRIDE)
    record = _lock_case(connection, proposal.decision_id)
    proposals.close(connection, proposal, "approved", caller.name, reason)
    if earlier := record["review"]:
        raise _reviewed_already(earlier)
    given = cast(Review, proposal.review | {"approved_by": caller.name, "at": now().isoformat()})
    policy = get_policy(connection, record["model"]).policy
    require_within_limits(policy, caller, given)
    return _store(connection, record, given, caller, **proposal.provenance)


def store_reviews(connection: sa.Connection, reviews: Mapping[str, Review]) -> None:
    """Put reviews beside their decisions, by id, with no check and no audit entry."""
    found = sa.select(*decisions.c["id", "seq"]).where(decisions.c.id.in_(reviews))
    changes = {
        seq: {"reviewed_decision": reviews[id]["decision"], "review": to_json(reviews[id]).decode()}
        for id, seq in connection.execute(found)
    }
    amend(connection, changes)


def _lock_case(connection: sa.Connection, decision_id: str) -> Record:
    """Read a case under the log's lock, so that of two reviewers only one finds it open."""
    LOG_LOCK.take(connection)
    return get_decision(connection, decision_id)


def _require_no_proposal(connection: sa.Connection, decision_id: str) -> None:
    if waiting := proposals.waiting_override(connection, decision_id):
        raise Conflict(
            f"Nothing was changed: {waiting.created_by!r} has proposed an override already, "
            "which waits for approval."
        )


def _propose_override(connection: sa.Connection, record: Record, given: Review) -> Proposal:
    decision_id, model = record["decision_id"], record["model"]
    assert decision_id is not None
    approves = given["decision"] == "approve"
    fired = [*record.get("rules", ()), *given.get("sets_aside", ())] if approves else []
    warnings = [f"The approval would set aside these rules: {listed(fired)}."] if fired else []
    content = {"answered": record["decision"], "review": given}
    actor, reason = given["reviewer"], given["reason"]
    return proposals.propose(
        connection, model, "override", content, actor, reason, warnings, decision_id
    )


def _store(
    connection: sa.Connection, record: Record, given: Review, caller: Caller, **noted: Any
) -> Record:
    decision_id = record["decision_id"]
    assert decision_id is not None
    store_reviews(connection, {decision_id: given})
    if "sets_aside" in given:
        noted["sets_aside"] = given["sets_aside"]
    # The reason may describe the applicant, so it is kept where an erasure will reach it.
    audit.record(
        connection,
        caller.name,
        "review",
        model=record["model"],
        decision_id=decision_id,
        answered=record["decision"],
        decision=given["decision"],
        **noted,
    )
    announce(
        connection,
        "decision.reviewed",
        decision_id=decision_id,
        model=record["model"],
        version=record["version"],
        answered=record["decision"],
        decision=given["decision"],
    )
    return get_decision(connection, decision_id)


def _reviewed_already(earlier: Review) -> Conflict:
    return Conflict(
        f"Nothing was changed: {earlier['reviewer']!r} has reviewed this case already, "
        f"and the final decision is {earlier['decision']}."
    )


def _check(record: Record, verdict: Verdict, caller: Caller, reasons: CaseReasons) -> None:
    gives_reasons = verdict.decision == "decline" and reasons.are_still_to_choose
    if (earlier := record["review"]) and not gives_reasons:
        raise _reviewed_already(earlier)
    if not is_real_traffic(record["channel"]):
        raise Conflict("This applicant was only tried on the dashboard, so there is no case.")
    if record["decision"] != "refer":
        caller.require(Permission.OVERRIDE)
    if record["decision"] == verdict.decision and not gives_reasons:
        raise Conflict(f"Nothing was changed: the decision is {verdict.decision} already.")


def _as_review(verdict: Verdict, caller: Caller, reasons: CaseReasons, amended: Amended) -> Review:
    given = Review(
        decision=verdict.decision,
        reason=verdict.reason,
        codes=verdict.codes,
        reasons=[],
        reviewer=caller.name,
        at=now().isoformat(),
    )
    if verdict.decision == "approve":
        if verdict.codes:
            raise Invalid(
                "`codes` are the reasons for a decline. An approval takes none.", field="codes"
            )
        given["terms"], given["table_terms"], given["reworked_terms"], broken = amended
        require_within_limits(reasons.today, caller, given)
        if broken:
            given["sets_aside"] = _set_aside(verdict, caller, amended)
        return given | {"conditions": verdict.conditions}
    for part in ("terms", "sets_aside", "conditions"):
        if getattr(verdict, part):
            raise Invalid(f"`{part}` are those of an approval. A decline takes none.", field=part)
    return given | {"reasons": reasons.choose(verdict.codes)}


def _set_aside(verdict: Verdict, caller: Caller, amended: Amended) -> list[str]:
    """Return the codes of the broken rules, if an approver has named each of them."""
    codes = [rule.code for rule, _ in amended.broken_rules]
    findings = " and ".join(
        f"{rule.code} ({rule.when}) {'declines' if is_certain else 'cannot be checked'}"
        for rule, is_certain in amended.broken_rules
    )
    changed = [
        f"{name} {amended.terms[name]}" for name in amended.reworked if name in amended.terms
    ]
    figures = f", which give {', '.join(changed)}" if changed else ""
    cause = f"Nothing was changed. On your terms{figures}, the rule {findings}."
    if not caller.may(Permission.OVERRIDE):
        raise Forbidden(f"{cause} Change them, or leave the case to an approver.", field="terms")
    if not set(codes) <= set(verdict.sets_aside):
        raise BreaksRules(f"{cause} Change them, or choose each rule in `sets_aside`.", codes)
    return codes
