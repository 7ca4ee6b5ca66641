"""Decide, log, and only then answer: for the applicants of one request."""

from collections.abc import Callable, Mapping
from itertools import repeat

import sqlalchemy as sa

from riskplane.app.common.errors import Forbidden
from riskplane.app.db.tables import decisions, now
from riskplane.app.decisions.writing import Origin, commit, earlier_answers
from riskplane.app.registry.versions import get_model
from riskplane.app.scoring.scorer import Accepted, Scorer
from riskplane.models.deciding.engine import Detail

_ONLY_TRIALS = "Leave out `version`, or turn `log` off for a trial."


def require_live(
    engine: sa.Engine, scorer: Scorer, origin: Origin, rows: Callable[[], int] = lambda: 1
) -> None:
    """Refuse to log a decision of any version but the live one, as change control demands.

    A retry whose `rows` are all in the log decides nothing, so it still gets its answers.
    """
    sent = {"caller": origin.caller, "idempotency_key": origin.idempotency_key}
    with engine.connect() as connection:
        if get_model(connection, scorer.name).live_version == scorer.version:
            return
        counted = sa.select(sa.func.count()).select_from(decisions).filter_by(**sent)
        logged = connection.execute(counted).scalar_one() if origin.idempotency_key else 0
    if logged and logged >= rows():
        return
    advice = "Send the rows that were not answered under a new key." if logged else _ONLY_TRIALS
    raise Forbidden(
        f"Version {scorer.version} of {scorer.name!r} is not live, and under change control only "
        f"the live version decides. {advice}"
    )


def decide(
    engine: sa.Engine,
    scorer: Scorer,
    accepted: Mapping[int, Accepted],
    origin: Origin,
    detail: Detail = Detail.REASONS,
) -> dict[int, str]:
    """Each applicant's answer as JSON, by the position that it came with."""
    if answers := earlier_answers(engine, origin):
        return answers
    entries = scorer.entries(list(accepted.values()), repeat(origin), accepted, now(), detail)
    try:
        commit(engine, entries)
    except sa.exc.IntegrityError:
        if answers := earlier_answers(engine, origin):  # a retry overtook this request
            return answers
        raise
    return {entry.position: entry.answer for entry in entries}
