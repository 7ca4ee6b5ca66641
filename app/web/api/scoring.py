"""Scoring one applicant, a batch or a file."""

import hashlib
import itertools
import json
from typing import Any, cast

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.decisions.writing import Channel, Origin, earlier_answers
from riskplane.app.errors import Invalid, Refusal
from riskplane.app.scoring.deciding import decide
from riskplane.app.text import Label, VersionNumber
from riskplane.app.web.api.scoring_shapes import Answer, BatchAnswer, BatchRequest, ScoreRequest
from riskplane.app.web.dependencies import BulkSlot, Scoring, Services, caller_of
from riskplane.app.web.routing import (
    FILE_BODY,
    JsonText,
    documented_body,
    make_router,
    parse_json,
    whole_body,
)
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.uploads import FileOptions, Uploaded, documented_options
from riskplane.models.errors import InputError

router = make_router("Scoring")

_FLAG = TypeAdapter(bool)
_PARAMETERS = {
    "parameters": [
        {
            "name": "explain",
            "in": "query",
            "schema": {"type": "boolean"},
            "description": "Add `base_score` and `contributions`.",
        },
        {
            "name": "Idempotency-Key",
            "in": "header",
            "schema": {"type": "string", "minLength": 1, "maxLength": 200},
            "description": "The same key and body give the same decision back.",
        },
    ]
}


class PortfolioOptions(FileOptions):
    model: Label
    version: VersionNumber | None = None
    reference_column: Label | None = None


@router.post(
    "/score", response_model=Answer, openapi_extra=documented_body(ScoreRequest) | _PARAMETERS
)
async def score(request: Request) -> Response:
    """Decide on one applicant. The decision is in the log before it is answered."""
    # The gate calls this directly, so it reads its own parameters.
    runtime: Runtime = request.app.state.runtime
    caller = caller_of(request, Permission.SCORE)
    body = parse_json(await whole_body(request))
    wanted = ScoreRequest.model_validate(body)
    origin = _origin(request, caller, "api", body)
    try:
        scorer = runtime.scorers.live(wanted.model)
        if scorer is None or wanted.version not in (None, scorer.version):
            scorer = await run_in_threadpool(runtime.scorers.find, wanted.model, wanted.version)
        application = scorer.accept(
            wanted.applicant, wanted.reference, wanted.exposure, wanted.loss_given_default
        )
    except (Refusal, InputError):
        # A retry gets its first answer, even if the version that is live now would refuse it.
        if origin.idempotency_key and (
            earlier := await run_in_threadpool(earlier_answers, runtime.engine, origin)
        ):
            return JsonText(earlier[0])
        raise
    answer = await runtime.desk.decide(scorer, application, origin, _explain(request))
    return JsonText(answer)


SCORE_ROUTE = cast(APIRoute, router.routes[-1])


@router.post(
    "/score/batch",
    response_model=BatchAnswer,
    openapi_extra=documented_body(BatchRequest) | _PARAMETERS,
)
async def score_batch(
    caller: Scoring, runtime: Services, _: BulkSlot, request: Request
) -> Response:
    """Decide on up to 10,000 applicants, in order. A bad row fails alone."""
    content = await request.body()
    async with runtime.batch_turn:
        results = await run_in_threadpool(_decide_batch, runtime, request, caller, content)
    return JsonText(f'{{"results":[{",".join(results)}]}}')


def _decide_batch(runtime: Runtime, request: Request, caller: Caller, content: bytes) -> list[str]:
    body = parse_json(content)
    wanted = BatchRequest.model_validate(body)
    scorer = runtime.scorers.find(wanted.model, wanted.version)
    accepted, results = {}, {}
    for position, applicant in enumerate(wanted.applicants):
        try:
            if not isinstance(applicant, dict):
                raise InputError("An applicant must be a JSON object of fields.")
            accepted[position] = scorer.accept(applicant, *wanted.terms(position))
        except InputError as error:
            results[position] = to_json({"error": str(error)}).decode()
    origin = _origin(request, caller, "batch", body)
    results |= decide(runtime.engine, scorer, accepted, origin, _explain(request))
    # Only on a retry, for a row that the version of the first try refused and this one accepts.
    refused = '{"error":"This row was refused when the Idempotency-Key was first used."}'
    return [results.get(position, refused) for position in range(len(wanted.applicants))]


@router.post(
    "/score/file",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}}}},
    openapi_extra=documented_body(None, **FILE_BODY) | documented_options(PortfolioOptions),
)
def score_file(caller: Scoring, upload: Uploaded) -> StreamingResponse:
    """Score a portfolio. Its rows stream back as CSV; `X-Total-Rows` tells how many to expect."""
    options = upload.options(PortfolioOptions)
    pieces = upload.run(
        "riskplane.app.scoring.portfolio_task",
        options,
        model=options.model,
        version=options.version,
        reference_column=options.reference_column,
        actor=caller.name,
    )
    first = next(pieces)  # a refusal comes now, while there is still a status to give it
    return StreamingResponse(
        (piece["csv"] for piece in itertools.chain([first], pieces)),
        media_type="text/csv",
        headers={
            "Content-Disposition": 'attachment; filename="scored.csv"',
            "X-Total-Rows": str(first["rows"]),
            "X-Warnings": _header_json(first["warnings"]),
        },
    )


def _header_json(warnings: list[str], most_bytes: int = 3_000) -> str:
    """Proxies refuse long headers, so the last warnings may give way to a count."""
    kept = len(warnings)
    while len(json.dumps(warnings[:kept])) > most_bytes:
        kept -= 1
    more = [f"{len(warnings) - kept} more warnings."] if kept < len(warnings) else []
    return json.dumps(warnings[:kept] + more)


def _origin(request: Request, caller: Caller, channel: Channel, body: Any) -> Origin:
    if b"idempotency-key" not in dict(request.scope["headers"]):
        return Origin(caller.name, channel)
    key = request.headers["idempotency-key"]
    if not 0 < len(key) <= 200:
        raise Invalid("Idempotency-Key: must be 1 to 200 characters.")
    request_hash = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
    return Origin(caller.name, channel, key, request_hash)


def _explain(request: Request) -> bool:
    if not request.scope["query_string"]:
        return False
    if unknown := request.query_params.keys() - {"explain"}:
        raise Invalid(f"{', '.join(unknown)}: no such query parameter. It may belong in the body.")
    try:
        return _FLAG.validate_python(request.query_params.get("explain", False))
    except ValidationError:
        raise Invalid("explain: must be true or false.") from None
