"""Scoring one applicant, a batch or a file."""

import itertools
import json
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Invalid, Refusal, TooLarge
from riskplane.app.common.request_values import parse_json
from riskplane.app.decisions.answers import Answer
from riskplane.app.decisions.channels import Channel
from riskplane.app.decisions.writing import Origin, earlier_answers
from riskplane.app.scoring.answering import BatchResults, decide_batch, require_live, try_batch
from riskplane.app.scoring.batches import Batch
from riskplane.app.scoring.portfolio import stream_scored_file
from riskplane.app.scoring.requests import (
    PortfolioOptions,
    hash_of_bytes,
    hash_of_file,
    hash_of_json,
)
from riskplane.app.scoring.scored_columns import ScoredColumns
from riskplane.app.scoring.scorer import Scorer
from riskplane.app.web.api.scoring_schemas import (
    ArrowQuery,
    BatchAnswer,
    BatchQuery,
    BatchRequest,
    ScoreQuery,
    ScoreRequest,
)
from riskplane.app.web.dependencies import BulkSlot, Scoring, Services, caller_of
from riskplane.app.web.routing import (
    FILE_BODY,
    JsonText,
    documented_body,
    make_router,
    whole_body,
)
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.uploads import FileOptions, Uploaded, documented_options
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.wording import listed

router = make_router("Scoring")

Query = TypeVar("Query", bound=BaseModel)

ARROW, _JSON = "application/vnd.apache.arrow.stream", "application/json"
_ARROW_BODY = {ARROW: {"schema": {"type": "string", "format": "binary"}}}
_DECIDED_BY = "model", "version", "policy_version"
_MOST_EXPLAINING_FIGURES = 5_000_000
_NO_QUERY = ScoreQuery()
_BODIES: dict[type[BaseModel], set[str]] = {
    ScoreQuery: set(ScoreRequest.model_fields),
    BatchQuery: set(BatchRequest.model_fields),
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string", "minLength": 1, "maxLength": 200},
    "description": "The same key and body give the same decisions back, and log none twice.",
}
_FILE_HEADERS = {
    "X-Total-Rows": {"description": "The rows that will come.", "schema": {"type": "integer"}},
    "X-Failed-Rows": {"description": "The rows with an error.", "schema": {"type": "integer"}},
    "X-Warnings": {"description": "A JSON list of sentences.", "schema": {"type": "string"}},
}


class ScoreFileOptions(PortfolioOptions, FileOptions):
    pass


def _parameters(options: type[BaseModel]) -> dict[str, Any]:
    return {"parameters": [*documented_options(options)["parameters"], _IDEMPOTENCY_KEY]}


_BATCH_PARAMETERS = {
    "parameters": [one | {"required": False} for one in _parameters(ArrowQuery)["parameters"]]
}


@router.post(
    "/score",
    response_model=Answer,
    openapi_extra=documented_body(ScoreRequest) | _parameters(ScoreQuery),
)
async def score(request: Request) -> Response:
    """Decide on one applicant. The decision is in the log before it is answered."""
    # It reads its own parameters, since FastAPI's dependencies cost more than the model does.
    runtime: Runtime = request.app.state.runtime
    caller = caller_of(request, Permission.SCORE)
    query = _query(request, ScoreQuery) if request.scope["query_string"] else _NO_QUERY
    body = parse_json(await whole_body(request))
    wanted = ScoreRequest.model_validate(body)
    origin = _origin(request, caller, "api", query.log, partial(hash_of_json, body))
    try:
        scorer = runtime.scorers.live(wanted.model)
        if scorer is None or wanted.version not in (None, scorer.version):
            scorer = await run_in_threadpool(_scorer, runtime, wanted, origin, query.log)
        accepted = scorer.accept(
            wanted.applicant, wanted.reference, wanted.exposure, wanted.loss_given_default
        )
        if query.curves:
            accepted.term = scorer.term_of(wanted.applicant)
    except (Refusal, InputError):
        # A retry gets its first answer, even if the version that is live now would refuse it.
        if origin.idempotency_key and (
            earlier := await run_in_threadpool(earlier_answers, runtime.engine, origin)
        ):
            return JsonText(earlier[0])
        raise
    if not query.log:
        [answer] = await run_in_threadpool(scorer.trial, [accepted], query.detail)
        return JsonText(to_json(answer).decode())
    return JsonText(await runtime.batcher.decide(scorer, accepted, origin, query.detail))


@router.post(
    "/score/batch",
    response_model=BatchAnswer,
    responses={200: {"content": _ARROW_BODY}},
    openapi_extra=documented_body(BatchRequest, **_ARROW_BODY) | _BATCH_PARAMETERS,
)
async def score_batch(
    caller: Scoring, runtime: Services, _: BulkSlot, request: Request
) -> Response:
    """Decide on up to 10,000 applicants, in order. A bad row fails alone.

    An Arrow table is answered with the columns of a scored file, unless `Accept` asks for JSON.
    """
    content = await request.body()
    is_arrow = request.headers.get("content-type", "").lower().startswith(ARROW)
    answer = _answer_arrow if is_arrow else _answer_json
    async with runtime.batch_lock:
        return await run_in_threadpool(answer, runtime, request, caller, content)


def _answer_json(runtime: Runtime, request: Request, caller: Caller, content: bytes) -> Response:
    body, query = parse_json(content), _query(request, BatchQuery)
    wanted = BatchRequest.model_validate(body)
    origin = _origin(request, caller, "batch", query.log, partial(hash_of_json, body))
    scorer = _scorer(runtime, wanted, origin, query.log)
    return _as_json(_decide_batch(runtime, scorer, wanted.batch(), origin, query))


def _answer_arrow(runtime: Runtime, request: Request, caller: Caller, content: bytes) -> Response:
    from riskplane.app.scoring.arrow import ArrowApplicants  # PyArrow is large, and few need it.

    query, wants_json = _query(request, ArrowQuery), request.headers.get("accept") == _JSON
    if query.explain and not wants_json:
        raise Invalid(
            f"`explain` needs an answer in JSON: send `Accept: {_JSON}`.", field="explain"
        )
    origin = _origin(request, caller, "batch", query.log, partial(hash_of_bytes, content, query))
    scorer = _scorer(runtime, query, origin, query.log)
    if with_losses := bool(query.exposure_column and not wants_json):
        consequence = "`exposure_column` can give no expected loss"
        scorer.model.output.require_pd(consequence, field="exposure_column")
    sent = ArrowApplicants(content, scorer, runtime.settings.max_batch_bytes)
    rows, numbers = sent.applicants((query.reference_column, query.exposure_column))
    wanted = BatchRequest(
        model=query.model,
        applicants=rows,
        references=sent.column(query.reference_column, "reference_column"),
        exposures=sent.column(query.exposure_column, "exposure_column"),
        loss_given_default=query.loss_given_default,
    )
    results = _decide_batch(runtime, scorer, wanted.batch(numbers), origin, query)
    if wants_json:
        return _as_json(results)
    answers = results.as_columns()
    if origin.idempotency_key and answers["model"]:  # A retry has the terms of its first policy.
        scorer = runtime.scorers.exact(*(answers[name][0] for name in _DECIDED_BY))
    ours = ScoredColumns(scorer, sent.table.column_names, with_losses)
    return Response(sent.answered(ours.of(answers, results.errors)), media_type=ARROW)


def _decide_batch(
    runtime: Runtime, scorer: Scorer, batch: Batch, origin: Origin, query: BatchQuery
) -> BatchResults:
    if query.explain:
        _limit_explanations(scorer.model, len(batch.rows))
    if query.log:
        return decide_batch(runtime.engine, scorer, batch, origin, query.detail)
    return try_batch(scorer, batch, query.detail)


def _as_json(results: BatchResults) -> Response:
    return JsonText(f'{{"results":[{",".join(results.as_json())}]}}')


def _limit_explanations(model: CreditModel, applicants: int) -> None:
    """Refuse a batch whose explanations would be far larger than its request."""
    figures = model.output.explanation_size(len(model.schema.fields))
    if applicants * figures > _MOST_EXPLAINING_FIGURES:
        most = _MOST_EXPLAINING_FIGURES // figures
        raise TooLarge(f"With explain=true, this model takes up to {most:,} applicants a batch.")


@router.post(
    "/score/file",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}}, "headers": _FILE_HEADERS}},
    openapi_extra=documented_body(None, **FILE_BODY) | _parameters(ScoreFileOptions),
)
def score_file(
    caller: Scoring, runtime: Services, request: Request, upload: Uploaded
) -> StreamingResponse:
    """Score a portfolio. Its rows stream back as CSV, each with its answer or its error."""
    options = upload.options(ScoreFileOptions)
    request_hash = partial(hash_of_file, upload.path, options)
    origin = _origin(request, caller, "file", options.log, request_hash)
    change_control = runtime.settings.change_control
    pieces = upload.run(stream_scored_file, options, upload.limits, options, origin, change_control)
    about, first = next(pieces), next(pieces)  # A refusal comes now, and can still set the status.
    return StreamingResponse(
        (piece["csv"] for piece in itertools.chain([first], pieces)),
        media_type="text/csv",
        headers={
            "Content-Disposition": 'attachment; filename="scored.csv"',
            "X-Total-Rows": str(about["rows"]),
            "X-Failed-Rows": str(about["errors"]),
            "X-Warnings": _header_json(about["warnings"]),
        },
    )


def _header_json(warnings: list[str], most_bytes: int = 3_000) -> str:
    """Proxies refuse long headers, so the last warnings may give way to a count."""
    kept = len(warnings)
    while len(json.dumps(warnings[:kept])) > most_bytes:
        kept -= 1
    more = [f"{len(warnings) - kept} more warnings."] if kept < len(warnings) else []
    return json.dumps(warnings[:kept] + more)


def _scorer(
    runtime: Runtime, wanted: ScoreRequest | BatchRequest | ArrowQuery, origin: Origin, log: bool
) -> Scorer:
    scorer = runtime.scorers.find(wanted.model, wanted.version)
    if wanted.version and log and runtime.settings.change_control:
        require_live(runtime.engine, scorer, origin)
    return scorer


def _query(request: Request, options: type[Query]) -> Query:
    if unknown := request.query_params.keys() - options.model_fields.keys():
        hint = f"This route takes {listed(list(options.model_fields))}."
        if "curves" in unknown:
            hint = "Only `POST /score` gives curves, for one applicant at a time."
        elif unknown <= _BODIES.get(options, set()):
            hint = "It belongs in the body."
        raise Invalid(f"{', '.join(sorted(unknown))}: no such query parameter. {hint}")
    return options.model_validate(dict(request.query_params))


def _origin(
    request: Request, caller: Caller, channel: Channel, log: bool, request_hash: Callable[[], str]
) -> Origin:
    """Return the request's origin. A trial needs the right to train, and no idempotency key."""
    if not log:
        caller.require(Permission.TRAIN)
    if not log or b"idempotency-key" not in dict(request.scope["headers"]):
        return Origin(caller.name, channel)
    key = request.headers["idempotency-key"]
    if not 0 < len(key) <= 200:
        raise Invalid("Idempotency-Key: must be 1 to 200 characters.")
    return Origin(caller.name, channel, key, request_hash())
