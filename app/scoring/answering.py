"""Decide, log, and only then answer: for the applicants of one request."""

from collections.abc import Mapping
from itertools import repeat

import sqlalchemy as sa

from riskplane.app.db.tables import now
from riskplane.app.decisions.writing import Origin, commit, earlier_answers
from riskplane.app.scoring.scorer import Accepted, Scorer
from riskplane.models.deciding.engine import Detail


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
