"""Sample traffic, so that a newcomer has something to monitor."""

import random
import uuid
from datetime import timedelta
from itertools import repeat

import numpy as np
import sqlalchemy as sa

from riskplane.app import demo
from riskplane.app.db.tables import now
from riskplane.app.decisions.outcomes import Outcome, record_outcomes
from riskplane.app.decisions.writing import commit
from riskplane.app.demo.strategy import ORIGIN
from riskplane.app.scoring.scorer_cache import ScorerCache

_DAYS_UNTIL_AN_OUTCOME = 3


def replay_sample(engine: sa.Engine, days: int, per_day: int, drift: bool) -> tuple[int, int]:
    """Log decisions dated over the past days, on the `demo` channel, with simulated outcomes.

    With `drift`, the later half ask for larger, longer loans. Returns the two counts.
    """
    scorer = ScorerCache(engine).find(demo.MODEL)
    sample = demo.sample_rows()
    draw = random.Random(0)
    decisions = 0
    pds: dict[str, float] = {}
    for days_ago in reversed(range(days)):
        rows = draw.choices(sample, k=round(per_day * draw.uniform(0.7, 1.3)))
        accepted = [
            scorer.accept(
                _applicant(row, stretched=drift and days_ago < days / 2),
                reference=f"sample-{uuid.uuid4().hex[:8]}",
            )
            for row in rows
        ]
        at = now() - timedelta(days=days_ago)
        entries = scorer.entries(accepted, repeat(ORIGIN), repeat(0), at)
        commit(engine, entries)
        decisions += len(entries)
        if days_ago >= _DAYS_UNTIL_AN_OUTCOME:
            pds |= {entry.id: entry.probability_of_default or 0 for entry in entries}
    outcomes = _simulated_outcomes(pds, draw.random())
    record_outcomes(engine, outcomes, ORIGIN.caller, demo.MODEL)
    return decisions, len(outcomes)


def _simulated_outcomes(pds: dict[str, float], offset: float) -> list[Outcome]:
    """Each loan defaults with its PD. The model has seen the sample's own outcomes.

    By systematic sampling: in order of PD, a loan defaults where offset + the running sum of PDs
    passes a whole number. So every grade is within one default of its prediction.
    """
    ids = sorted(pds, key=pds.__getitem__)
    defaults = np.diff(np.floor(np.cumsum([offset, *(pds[id] for id in ids)])))
    return [
        Outcome(decision_id=id, defaulted=n > 0)
        for id, n in zip(ids, defaults.tolist(), strict=True)
    ]


def _applicant(row: dict[str, str], stretched: bool) -> dict[str, str | int]:
    applicant = demo.as_applicant(row)
    if stretched:
        applicant["amount"] = int(row["amount"]) + 3_000
        applicant["duration_months"] = int(row["duration_months"]) + 12
    return applicant
