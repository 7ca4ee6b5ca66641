"""Reporting which loans defaulted."""

from typing import Annotated, Any

from fastapi import Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from riskplane.app.common.text import Label
from riskplane.app.decisions.outcome_matching import Outcome, Unmatched, match_outcomes
from riskplane.app.decisions.outcomes import (
    OutcomesRecorded,
    OutcomesRefused,
    WhenUnmatched,
    record_outcomes,
)
from riskplane.app.web.dependencies import BulkSlot, Scoring, Services
from riskplane.app.web.routing import FILE_BODY, documented_body, make_router, parse_json
from riskplane.app.web.uploads import FileOptions, Uploaded, documented_options

router = make_router("Decisions")

_UnmatchedOption = Annotated[
    WhenUnmatched,
    Field(
        description="If an outcome matches no decision: `refuse` them all, or `skip` it and "
        "record the rest. `list` records nothing, and answers with the unmatched ones as CSV."
    ),
]
_ANSWERS: dict[str, Any] = {
    "response_model": OutcomesRecorded,
    "responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
}
_DOWNLOAD = {"Content-Disposition": 'attachment; filename="unmatched.csv"'}


class Outcomes(BaseModel, extra="forbid"):
    outcomes: list[Outcome] = Field(max_length=100_000)
    model: Label | None = Field(None, description="For outcomes that name none.")
    unmatched: _UnmatchedOption = "refuse"


class OutcomeFileOptions(FileOptions):
    model: Label | None = Field(None, description="For references whose row names no model.")
    unmatched: _UnmatchedOption = "refuse"


@router.post("/outcomes", openapi_extra=documented_body(Outcomes), **_ANSWERS)
async def post_outcomes(
    caller: Scoring, runtime: Services, _: BulkSlot, request: Request
) -> OutcomesRecorded | Response:
    """Record which loans defaulted. One by reference goes to the decision that made the loan."""

    def record(content: bytes) -> OutcomesRecorded | Response:
        sent = Outcomes.model_validate(parse_json(content))
        if sent.unmatched == "list":
            listing = match_outcomes(runtime.engine, sent.outcomes, sent.model).unmatched_csv()
            return Response(listing, headers=_DOWNLOAD, media_type="text/csv")
        skip = sent.unmatched == "skip"
        return record_outcomes(
            runtime.engine, sent.outcomes, caller.name, sent.model, skip_unmatched=skip
        )

    return await run_in_threadpool(record, await request.body())


@router.post(
    "/outcomes/file",
    openapi_extra=documented_body(None, **FILE_BODY) | documented_options(OutcomeFileOptions),
    **_ANSWERS,
)
def upload_outcomes(caller: Scoring, upload: Uploaded) -> OutcomesRecorded | Response:
    """The same from a table with `defaulted`, and `decision_id` or `reference`."""
    options = upload.options(OutcomeFileOptions)
    orders = {"model": options.model, "actor": caller.name, "unmatched": options.unmatched}
    [answer] = upload.run("riskplane.app.decisions.outcomes_task", options, **orders)
    if "listing" in answer:
        return FileResponse(answer["listing"], headers=_DOWNLOAD, media_type="text/csv")
    if "unmatched" in answer:
        raise OutcomesRefused(Unmatched(**answer["unmatched"]))
    return OutcomesRecorded(**answer)
