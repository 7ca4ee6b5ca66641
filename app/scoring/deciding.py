"""Assess, log, and only then answer: for many applicants of one caller."""

from collections.abc import Mapping

import sqlalchemy as sa

from riskplane.app.db.tables import now
from riskplane.app.decisions.writing import Origin, commit, earlier_answers, new_entry
from riskplane.app.scoring.scorer import Application, Scorer


def decide(
    engine: sa.Engine,
    scorer: Scorer,
    applications: Mapping[int, Application],
    origin: Origin,
    explain: bool = False,
) -> dict[int, str]:
    """Each application's answer as JSON, by the position that it came with."""
    if answers := earlier_answers(engine, origin):
        return answers
    at = now()
    assessments = scorer.assess(list(applications.values()), explain)
    entries = [
        new_entry(scorer, assessment, origin, position, at)
        for position, assessment in zip(applications, assessments, strict=True)
    ]
    try:
        commit(engine, entries)
    except sa.exc.IntegrityError:
        if answers := earlier_answers(engine, origin):  # a retry overtook this request
            return answers
        raise
    return {entry["position"]: entry["answer"] for entry in entries}
