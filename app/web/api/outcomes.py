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
    """Record what became of loans. A reference is matched to the decision that made the loan.

    Of all a loan's reports, the earliest default counts. The latest observation gives its age,
    status and booking, though a loan with days past due or a balance keeps its first booking.
    Of two reports for one day, the earlier default, the later booking, and the higher days and
    balance count. A default that you learn of late may leave out `observed_on`.
    """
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
    """Record outcomes from a table. The model remembers the options that read its extract.

    The columns are the fields of `POST /outcomes`. A column `model` comes before the option of
    that name. A file that lacks a remembered column is read afresh, with only the statuses.
    """
    options = upload.options(OutcomeFileOptions)
    [answer] = upload.run(upload_task.answer_file, options, upload.limits, options, caller)
    return _as_response(answer)


@router.post("/decisions/{decision_id}/booking")
def post_booking(caller: Scoring, runtime: Services, decision_id: str, booking: Booking) -> Record:
    """Say that the offer was taken. This decision then gets the loan's outcomes.

    It takes over a loan of the back book with that number. It also takes over a loan of the same
    month that its reference had given to the back book, or to a decision with no booking.
    """
    return record_booking(runtime.engine, decision_id, booking, caller)


def _as_response(answer: Message) -> OutcomesRecorded | Response:
    if "listing" in answer:
        return FileResponse(answer["listing"], headers=_DOWNLOAD, media_type="text/csv")
    if "unmatched" in answer:
        raise OutcomesRefused(Unmatched(**answer["unmatched"]))
    return OutcomesRecorded(**answer)
