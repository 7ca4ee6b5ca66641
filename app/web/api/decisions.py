"""The decision log, outcomes, erasure and the audit trail."""

from typing import Annotated, Literal

from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from riskplane.app import audit
from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.decisions import erasure, export, reading
from riskplane.app.decisions.outcomes import Outcome, OutcomesRecorded, record_outcomes
from riskplane.app.decisions.reading import DecisionFilter, DecisionPage, Record, Replay
from riskplane.app.text import Label, Note, Reference
from riskplane.app.web.dependencies import Anyone, BulkSlot, Eraser, Reader, Scoring, Services
from riskplane.app.web.routing import FILE_BODY, documented_body, make_router, parse_json
from riskplane.app.web.uploads import FileOptions, Uploaded, documented_options

router = make_router("Decisions")


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid")

    before: int | None = Field(None, ge=0, lt=2**63)
    limit: int = Field(50, ge=1, le=1_000)


class DecisionListing(DecisionFilter, Paging):
    pass


class DecisionExport(DecisionFilter, extra="forbid"):
    format: Literal["csv", "jsonl"] = "csv"


class Erasure(BaseModel, extra="forbid"):
    reference: Reference | None = Field(None, description="Every decision with it, in any model.")
    decision_id: Label | None = None
    reason: Note | None = None


class Erased(BaseModel):
    erased: int


class Outcomes(BaseModel, extra="forbid"):
    outcomes: list[Outcome] = Field(max_length=100_000)
    model: Label | None = Field(None, description="For outcomes that name none.")


class OutcomeFileOptions(FileOptions):
    model: Label | None = Field(None, description="Needed if the file gives references.")


class AuditListing(Paging):
    model: Label | None = None


class AuditPage(BaseModel):
    events: list[audit.AuditEvent]


@router.get("/decisions")
def list_decisions(
    _: Reader, runtime: Services, query: Annotated[DecisionListing, Query()]
) -> DecisionPage:
    """Newest first."""
    with runtime.engine.connect() as connection:
        return reading.list_decisions(connection, query, query.before, query.limit)


@router.get("/decisions/export", response_class=StreamingResponse)
def export_decisions(
    _: Reader, runtime: Services, query: Annotated[DecisionExport, Query()]
) -> StreamingResponse:
    pages = reading.pages_of_decisions(runtime.engine, query)
    as_csv = query.format == "csv"
    return StreamingResponse(
        export.as_csv(pages) if as_csv else export.as_json_lines(pages),
        media_type="text/csv" if as_csv else "application/x-ndjson",
        headers={"Content-Disposition": f'attachment; filename="decisions.{query.format}"'},
    )


@router.post("/decisions/erase")
def erase_applicant(caller: Eraser, runtime: Services, wanted: Erasure) -> Erased:
    return Erased(erased=erasure.erase_applicant(runtime.engine, caller.name, **dict(wanted)))


@router.get("/decisions/{decision_id}")
def get_decision(caller: Anyone, runtime: Services, decision_id: str) -> Record:
    """The answer, with its applicant. A scorer's key finds only its own decisions."""
    with runtime.engine.connect() as connection:
        return reading.get_decision(connection, decision_id, _confined_to(caller))


@router.post("/decisions/{decision_id}/replay")
def replay_decision(caller: Anyone, runtime: Services, decision_id: str) -> Replay:
    """Score it again with the version and policy that decided it. Nothing is logged."""
    with runtime.engine.connect() as connection:
        return reading.replay(connection, runtime.scorers, decision_id, _confined_to(caller))


@router.post("/outcomes", openapi_extra=documented_body(Outcomes))
async def post_outcomes(
    caller: Scoring, runtime: Services, _: BulkSlot, request: Request
) -> OutcomesRecorded:
    """Record which loans defaulted. If one outcome matches no decision, none is recorded."""

    def record(content: bytes) -> OutcomesRecorded:
        sent = Outcomes.model_validate(parse_json(content))
        return record_outcomes(runtime.engine, sent.outcomes, caller.name, sent.model)

    return await run_in_threadpool(record, await request.body())


@router.post(
    "/outcomes/file",
    openapi_extra=documented_body(None, **FILE_BODY) | documented_options(OutcomeFileOptions),
)
def upload_outcomes(caller: Scoring, upload: Uploaded) -> OutcomesRecorded:
    """The same from a table with `defaulted`, and `decision_id` or `reference`."""
    options = upload.options(OutcomeFileOptions)
    task = "riskplane.app.decisions.outcomes_task"
    [recorded] = upload.run(task, options, model=options.model, actor=caller.name)
    return OutcomesRecorded(**recorded)


@router.get("/audit")
def list_audit_events(
    _: Reader, runtime: Services, query: Annotated[AuditListing, Query()]
) -> AuditPage:
    """Who did what, newest first. For the next page, pass the last `seq` as `before`."""
    with runtime.engine.connect() as connection:
        return AuditPage(events=audit.events(connection, **dict(query)))


def _confined_to(caller: Caller) -> str | None:
    return None if caller.may(Permission.READ) else caller.name
