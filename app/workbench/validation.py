"""A version on other applicants, with monitoring's own tests. Nothing is logged."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import Field
from scipy.special import softmax

from riskplane.app.common.tasks import Message, answer_of, perform
from riskplane.app.db.engine import open_database, url_of
from riskplane.app.monitoring import Assessment, assess
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.settings import Settings
from riskplane.app.simulation.one_version import OneVersion
from riskplane.app.simulation.options import WhichRows
from riskplane.app.simulation.past import unweighted
from riskplane.app.simulation.sources import is_small
from riskplane.models.arrays import Floats
from riskplane.models.evaluation.metrics import auc
from riskplane.models.evaluation.rating import RatingMetrics, rating_metrics
from riskplane.models.risk import pd_of, risk_of


class Validated(Assessment):
    version: int
    source: str
    rows: int = Field(description="Those that could be scored. Drift is measured on them all.")
    failed_rows: int
    outcomes: int
    auc: float | None
    mean_pd: float | None = Field(description="Of the rows with an outcome, or of all if none has.")
    default_rate: float | None
    rating: RatingMetrics | None = Field(description="Of a rating model, against the real grades.")
    warnings: list[str]


def validate(
    engine: sa.Engine, settings: Settings, name: str, number: int, rows: WhichRows
) -> Validated:
    with engine.connect() as connection:
        get_version(connection, name, number)
        in_this_process = is_small(connection, name, rows, settings.max_rows)
    if in_this_process:
        return _validate(engine, name, number, rows)
    orders = {"database_url": url_of(engine), "name": name, "number": number, "rows": rows}
    failure = "The validation stopped"
    return Validated(**answer_of(__name__, orders, failure, **settings.file_allowances))


def _validate(engine: sa.Engine, name: str, number: int, rows: WhichRows) -> Validated:
    past = OneVersion(engine, name, number, rows)
    reference, grades = past.version.report.reference, past.model.grades
    bins, parts = np.zeros(reference.size, dtype=np.int64), []
    for matrix, own_outcomes in past.batches():
        own = past.model.log_odds(matrix)
        bins += reference.count(matrix, own.argmax(axis=1) if grades else own[:, 0])
        parts.append((own, own_outcomes))
    log_odds, outcome = map(np.concatenate, zip(*parts, strict=True))
    known, rating = ~np.isnan(outcome), None
    outcomes = int(known.sum())
    if grades and rows.dataset_id and not rows.target:  # the outcomes are grades, and no defaults
        if outcomes:
            chances = softmax(log_odds[known], axis=1)
            rating = rating_metrics(outcome[known].astype(np.int64), chances, grades)
        outcome, known = np.full(len(outcome), np.nan), np.zeros_like(known)
    with engine.connect() as connection:
        policy = get_policy(connection, name).policy
        tests = assess(connection, past.version, policy, bins, log_odds, outcome)
    risk = risk_of(log_odds)
    return Validated(
        **dict(tests),
        version=number,
        source=past.source,
        rows=len(risk),
        failed_rows=past.failed,
        outcomes=outcomes,
        auc=_auc(outcome[known], risk[known]),
        mean_pd=None if grades else pd_of(risk[known] if known.any() else risk).mean(),
        default_rate=outcome[known].mean() if known.any() else None,
        rating=rating,
        warnings=past.warnings + unweighted(past.rows),
    )


def _auc(outcome: Floats, risk: Floats) -> float | None:
    return auc(outcome.astype(np.int64), risk) if len(np.unique(outcome)) == 2 else None


def _task(database_url: str, name: str, number: int, rows: dict[str, Any]) -> Iterator[Message]:
    yield _validate(open_database(database_url), name, number, WhichRows(**rows)).model_dump()


if __name__ == "__main__":
    perform(_task)
