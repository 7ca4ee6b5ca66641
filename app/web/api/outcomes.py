"""Reporting which offers were taken, and what became of the loans."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import FileResponse

from riskplane.app.common.errors import Invalid
from riskplane.app.decisions.reading import Record
from riskplane.app.loans import upload_task
from riskplane.app.loans.bookings import Booking, record_booking
from riskplane.app.loans.layouts import ExtractOptions
from riskplane.app.loans.matching import Unmatched
from riskplane.app.loans.outcomes import Outcomes
from riskplane.app.loans.recording import OutcomesRecorded, OutcomesRefused
from riskplane.app.tasks.calls import Message
from riskplane.app.web.dependencies import Scoring, Services
from riskplane.app.web.routing import FILE_BODY, documented_body, make_router
from riskplane.app.web.uploads import (
    FileOptions,
    Upload,
    Uploaded,
    documented_options,
    receive_file,
)

router = make_router("Decisions")

_ANSWERS: dict[str, Any] = {
    "response_model": OutcomesRecorded,
    "responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
}
_DOWNLOAD = {"Content-Disposition": 'attachment; filename="unmatched.csv"'}
_SMALL_BODY = 2**16  # A larger one would hold the GIL for too long, and delay scoring.


class OutcomeFileOptions(upload_task.FileRecording, ExtractOptions, FileOptions):
    """How to read a file of outcomes, and how to record them."""


async def _json_on_disk(request: Request, runtime: Services) -> AsyncIterator[Upload]:
    """The body can only be JSON, whatever its sender calls it."""
    for option in ("unmatched", "correct", "back_book"):  # Ignoring one would record wrongly.
        if option in request.query_params:
            raise Invalid(
                f"`{option}` belongs in the body. Only a file takes it in the query.", field=option
            )
    async with receive_file(request, runtime, raw=True) as body:
        yield body


@router.post("/outcomes", openapi_extra=documented_body(Outcomes), **_ANSWERS)
def post_outcomes(
    caller: Scoring, runtime: Services, body: Annotated[Upload, Depends(_json_on_disk)]
) -> OutcomesRecorded | Response:
    """Record what became of loans. A reference is matched to the decision that made the loan."""
    if body.path.stat().st_size <= _SMALL_BODY:
        return _as_response(upload_task.answer_body(runtime.engine, body.path, caller))
    [answer] = body.run(upload_task.answer_body, caller)
    return _as_response(answer)


@router.post(
    "/outcomes/file",
    openapi_extra=documented_body(None, **FILE_BODY) | documented_options(OutcomeFileOptions),
    **_ANSWERS,
)
def upload_outcomes(caller: Scoring, upload: Uploaded) -> OutcomesRecorded | Response:
    """Record outcomes from a table. The model remembers the options that read its extract."""
    options = upload.options(OutcomeFileOptions)
    [answer] = upload.run(upload_task.answer_file, options, upload.limits, options, caller)
    return _as_response(answer)


@router.post("/decisions/{decision_id}/booking")
def post_booking(caller: Scoring, runtime: Services, decision_id: str, booking: Booking) -> Record:
    """Say that the offer was taken. This decision then gets the loan's outcomes."""
    return record_booking(runtime.engine, decision_id, booking, caller)


def _as_response(answer: Message) -> OutcomesRecorded | Response:
    if "listing" in answer:
        return FileResponse(answer["listing"], headers=_DOWNLOAD, media_type="text/csv")
    if "unmatched" in answer:
        raise OutcomesRefused(Unmatched(**answer["unmatched"]))
    return OutcomesRecorded(**answer)
