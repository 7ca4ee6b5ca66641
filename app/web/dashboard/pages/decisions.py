"""The decision log: finding a decision, explaining it, replaying it and erasing it."""

from datetime import datetime

from fastapi import Response

from riskplane.app.common.errors import Conflict
from riskplane.app.decisions import reading
from riskplane.app.decisions.approved_terms import Offer
from riskplane.app.decisions.case_reasons import CaseReasons
from riskplane.app.decisions.reading import DecisionFilter, DecisionPage, Record
from riskplane.app.decisions.review_limits import limit_in_words
from riskplane.app.decisions.reviews import Verdict
from riskplane.app.erasure.erasing import erase_applicant, fingerprint, with_reference
from riskplane.app.loans.bookings import Booking, record_booking
from riskplane.app.registry.proposals import waiting_override
from riskplane.app.registry.versions import get_output, list_models
from riskplane.app.scoring.replay import Replay, offer_for, replay
from riskplane.app.scoring.trace import DecisionTrace
from riskplane.app.web.api.decisions import DecisionListing, review_case
from riskplane.app.web.dashboard.addresses import Tone, done, see_other, ui
from riskplane.app.web.dashboard.charts import Waterfall
from riskplane.app.web.dashboard.formats import counted
from riskplane.app.web.dashboard.forms import Asked, Form, Posted, as_typed
from riskplane.app.web.dashboard.policy_edits import proposed
from riskplane.app.web.dashboard.rendering import SitePage, page_router
from riskplane.app.web.dependencies import CaseReader, Eraser, Reader, Reviewer, Scoring
from riskplane.app.web.runtime import Runtime
from riskplane.models.deciding.editions import EDITIONS, Edition
from riskplane.models.deciding.engine import Detail

router = page_router("/ui/decisions")


@router.get("")
def list_decisions(_: Reader, page: SitePage, form: Asked) -> Response:
    found = DecisionPage(decisions=[], next=None)
    with form.attempt():
        if decision_id := form.text("id").strip():
            page.read(reading.get_decision, decision_id)  # A wrong id comes back in the form.
            return see_other(ui("decisions", decision_id))
        wanted = form.read(DecisionListing)
        found = page.read(reading.list_decisions, wanted, wanted.before, wanted.limit)
    models, filters = page.read(list_models), form.filled(*DecisionFilter.model_fields)
    return page.render("decisions.html", found=found, models=models, filters=filters)


@router.get("/{decision_id}")
def show_decision(_: CaseReader, page: SitePage, decision_id: str) -> Response:
    return _render(page, decision_id)


@router.api_route("/{decision_id}/replay", methods=["GET", "POST"])
def replay_decision(_: CaseReader, page: SitePage, decision_id: str) -> Response:
    """A replay changes nothing, so the page asks with GET, which Back and Reload can repeat."""
    replayed = None
    with page.form.attempt():
        replayed = page.read(replay, page.runtime.scorers, decision_id)
    return _render(page, decision_id, replayed)


@router.post("/{decision_id}/review")
def review(caller: Reviewer, page: SitePage, decision_id: str, form: Posted) -> Response:
    labels = {"reason": "Your reason", "codes": "Reasons for the notice", "terms": "Terms"}
    with form.attempt(labels | {"sets_aside": "Rules to set aside", "conditions": "Conditions"}):
        verdict = _read_verdict(page.runtime, decision_id, form)
        if not isinstance(result := review_case(page.runtime, caller, decision_id, verdict), dict):
            return proposed(result)
        return done(ui("decisions", decision_id), f"The final decision is {verdict.decision}.")
    return _render(page, decision_id)


@router.post("/{decision_id}/booking")
def book(
    caller: Scoring, _: CaseReader, page: SitePage, decision_id: str, form: Posted
) -> Response:
    with form.attempt({"correct": "Correct the booking", "offer": "Offer taken"}):
        record_booking(page.engine, decision_id, form.read(Booking), caller)
        return done(ui("decisions", decision_id), "Recorded the booking.")
    return _render(page, decision_id)


@router.post("/{decision_id}/erase")
def erase(caller: Eraser, page: SitePage, decision_id: str, form: Posted) -> Response:
    reference = page.read(reading.get_decision, decision_id)["reference"]
    with form.attempt():
        whose: dict[str, str | None] = {"decision_id": decision_id}
        if form.text("extent") == "reference":
            whose = {"reference": reference, "expected": form.text("listed") or None}
        erased = erase_applicant(page.engine, caller.name, reason=form.reason(), **whose)
        kept = len(page.read(with_reference, reference))
        text = f"Erased {counted(erased.erased, 'decision')}."
        if kept:
            text += f" The log still holds {kept:,} with the same reference."
        tone: Tone = "warn" if kept or not erased.complete else "good"
        return done(ui("decisions"), text + erased.remarks, tone)
    return _render(page, decision_id)


def _read_verdict(runtime: Runtime, decision_id: str, form: Form) -> Verdict:
    """The form has both reasons and terms. Only those of the button that was pressed count."""
    stated = {"decision": form.text("decision"), "reason": as_typed(form.text("reason"))}
    if stated["decision"] == "approve":
        names = enumerate(offer_for(runtime.engine, runtime.scorers, decision_id).kinds)
        terms = {name: text for at, name in names if (text := form.text(f"term.{at}").strip())}
        conditions = [line.strip() for line in form.text("conditions").splitlines() if line.strip()]
        approval = {"terms": terms, "sets_aside": form.texts("sets_aside")}
        return Verdict.model_validate(stated | approval | {"conditions": conditions})
    reasons = runtime.read(CaseReasons, runtime.read(reading.get_decision, decision_id))
    if form.filled("wording") and form.text("wording") != reasons.digest:
        raise Conflict(
            "Nothing was changed: the reasons' wording has changed since you opened this case. "
            "Check those that you ticked."
        )
    return Verdict.model_validate(stated | {"codes": form.texts("codes")})


def _render(page: SitePage, decision_id: str, replayed: Replay | None = None) -> Response:
    with page.engine.connect() as connection:
        record = reading.get_decision(connection, decision_id)
        theirs = with_reference(connection, record["reference"])
        reasons = CaseReasons(connection, record)
        kind = get_output(connection, record["model"], record["version"]).kind
        override = waiting_override(connection, decision_id)
        edition = EDITIONS[reading.find_entry(connection, decision_id, None).reasons_edition]
    waterfall, trace = _explained(page.runtime, record, edition)
    offer = Offer()
    if trace and record["decision"] != "approve" and not record["review"]:
        offer = offer_for(page.engine, page.runtime.scorers, decision_id)
    return page.render(
        "decision.html",
        record=record,
        kind=kind,
        override=override,
        waterfall=waterfall,
        trace=trace,
        reasons=reasons,
        offer=offer,
        limit_in_words=limit_in_words,
        replay=replayed,
        theirs=theirs,
        listed=fingerprint(row.id for row in theirs),
    )


def _explained(
    runtime: Runtime, record: Record, edition: Edition
) -> tuple[Waterfall | None, DecisionTrace | None]:
    """Explain a decision, computing its contributions again if the log does not hold them."""
    logged = "contributions" in record
    try:
        scorer = runtime.scorers.exact(record["model"], record["version"], record["policy_version"])
    except Conflict:  # a damaged artifact must not hide what was decided
        return Waterfall.of(record, record["applicant"]) if logged else None, None
    scorer = scorer.under_edition(edition)
    values = scorer.contract.own_fields(record["applicant"])
    accepted = scorer.accept(values, record["reference"])
    at = datetime.fromisoformat(record["created_at"])
    answer = record if logged else scorer.trial([accepted], Detail.CONTRIBUTIONS, at)[0]
    values |= scorer.derived_values(accepted)
    return Waterfall.of(answer, values), DecisionTrace.of(scorer, accepted, at)
