"""Decide, log, and only then answer: for the applicants of one request."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat

import orjson
import sqlalchemy as sa

from riskplane.app.common.errors import Forbidden
from riskplane.app.db.tables import decisions, now
from riskplane.app.decisions.answers import Answers, as_columns, as_rows
from riskplane.app.decisions.writing import Origin, answers_in, commit, earlier_answers
from riskplane.app.registry.versions import get_model
from riskplane.app.scoring.batches import Batch, accept_batch
from riskplane.app.scoring.scorer import AcceptedRows, Scorer
from riskplane.models.deciding.engine import Detail

_REFUSED_BEFORE = "This row was refused when the Idempotency-Key was first used."


def require_live(
    engine: sa.Engine, scorer: Scorer, origin: Origin, rows: Callable[[], int] = lambda: 1
) -> None:
    """Refuse to log a decision of any version but the live one, as change control demands.

    A retry whose `rows` are all in the log decides nothing, so it still gets its answers. One that
    has rows left must also have begun under the policy that is in force.
    """
    counted = sa.select(sa.func.count()).select_from(decisions)
    counted = counted.filter_by(
        caller=origin.caller,
        idempotency_key=origin.idempotency_key,
        request_hash=origin.request_hash,
    )
    with engine.connect() as connection:
        model = get_model(connection, scorer.name)
        logged = connection.execute(counted).scalar_one() if origin.idempotency_key else 0
    is_live = model.live_version == scorer.version
    if not logged and not is_live:
        raise Forbidden(
            f"Version {scorer.version} of {scorer.name!r} is not live, and under change control "
            "only the live version decides. Leave out `version`, or turn `log` off for a trial.",
            field="version",
        )
    is_replaced = not is_live or model.policy_version != scorer.policy_version
    if logged and is_replaced and logged < rows():
        raise Forbidden(
            f"This file began under version {scorer.version} and policy {scorer.policy_version} of "
            f"{scorer.name!r}, which no longer decide, and change control does not let them finish "
            "it. Send the rows that were not answered under a new key."
        )


def decide(
    engine: sa.Engine,
    scorer: Scorer,
    rows: AcceptedRows,
    origin: Origin,
    detail: Detail = Detail.REASONS,
) -> dict[int, str]:
    """Log the decisions, and return each answer as JSON, by its applicant's position."""
    if answers := earlier_answers(engine, origin):
        return answers
    decided = scorer.decide(rows, detail, at := now())
    entries = scorer.as_entries(rows, decided, scorer.answers(rows, decided), repeat(origin), at)
    try:
        commit(engine, entries)
    except sa.exc.IntegrityError:
        if answers := earlier_answers(engine, origin):  # a retry overtook this request
            return answers
        raise
    return dict(zip(rows.positions, answers_in(entries), strict=True))


@dataclass(frozen=True)
class BatchResults:
    errors: dict[int, str]
    """By position."""
    answers: Answers | list[str]
    """Those of the other rows, in order: as columns from a trial, and as JSON from the log."""

    def as_columns(self) -> Answers:
        if isinstance(self.answers, dict):
            return self.answers
        return as_columns(list(map(orjson.loads, self.answers)))

    def as_json(self) -> list[str]:
        """Return each row's answer or error."""
        if isinstance(self.answers, dict):
            results = [orjson.dumps(answer).decode() for answer in as_rows(self.answers)]
        else:
            results = self.answers.copy()
        for position, error in sorted(self.errors.items()):
            results.insert(position, orjson.dumps({"error": error}).decode())
        return results


def try_batch(scorer: Scorer, batch: Batch, detail: Detail) -> BatchResults:
    rows, errors = accept_batch(scorer, batch)
    return BatchResults(errors, scorer.answers(rows, scorer.decide(rows, detail, now())))


def decide_batch(
    engine: sa.Engine, scorer: Scorer, batch: Batch, origin: Origin, detail: Detail
) -> BatchResults:
    rows, errors = accept_batch(scorer, batch)
    answers = decide(engine, scorer, rows, origin, detail)
    # On a retry, the version of the first try may have accepted other rows than this one does.
    unanswered = (position for position in range(len(batch.rows)) if position not in answers)
    errors = {position: errors.get(position, _REFUSED_BEFORE) for position in unanswered}
    return BatchResults(errors, [answers[position] for position in sorted(answers)])
