"""Reporting which loans defaulted."""

from fastapi import Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from riskplane.app.decisions.outcomes import Outcome, OutcomesRecorded, record_outcomes
from riskplane.app.text import Label
from riskplane.app.web.dependencies import BulkSlot, Scoring, Services
from riskplane.app.web.routing import FILE_BODY, documented_body, make_router, parse_json
from riskplane.app.web.uploads import FileOptions, Uploaded, documented_options

router = make_router("Decisions")


class Outcomes(BaseModel, extra="forbid"):
    outcomes: list[Outcome] = Field(max_length=100_000)
    model: Label | None = Field(None, description="For outcomes that name none.")


class OutcomeFileOptions(FileOptions):
    model: Label | None = Field(None, description="Needed if the file gives references.")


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
