"""Validating a version on other applicants, with monitoring's own tests. Nothing is logged."""

import numpy as np
import sqlalchemy as sa
from pydantic import Field

from riskplane.app.common.errors import Unavailable
from riskplane.app.monitoring import Assessment, assess
from riskplane.app.monitoring.answers import Alert
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import get_version
from riskplane.app.settings import Settings
from riskplane.app.simulation.fitted_rows import overlap_warnings
from riskplane.app.simulation.one_version import as_read_by_version, is_small
from riskplane.app.simulation.schemas import WhichRows
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.metrics.results import effective_rows
from riskplane.models.outputs.default import DefaultOutput
from riskplane.models.outputs.loss_rate import LossRateMetrics
from riskplane.models.outputs.rating import RatingMetrics


class Validated(Assessment):
    version: int
    source: str
    rows: int = Field(description="The rows that could be scored. Drift is measured on them all.")
    failed_rows: int
    outcomes: int
    auc: float | None
    mean_pd: float | None = Field(description="Of the rows with an outcome, or of all if none has.")
    default_rate: float | None
    rating: RatingMetrics | None = Field(description="Of a rating model, against the real grades.")
    loss_rate: LossRateMetrics | None = Field(description="Of such a model, against real losses.")
    weighting: str | None = Field(
        description="How the rows were weighted, if they were. Counts of rows and defaults are not."
    )
    population_default_rate: float | None = Field(
        description="The rate that the rows were weighted to, if any. The PDs' level is untested."
    )
    was_fitted_to_these: bool = Field(description="If so, a lack of alerts shows nothing.")
    warnings: list[str]


def validate(
    engine: sa.Engine, settings: Settings, name: str, number: int, rows: WhichRows
) -> Validated:
    with engine.connect() as connection:
        get_version(connection, name, number)
        in_this_process = is_small(connection, name, rows, settings.max_rows)
    if in_this_process:
        return _validate(engine, name, number, rows)
    failure, limits = Unavailable("The validation stopped"), settings.file_allowances
    return call_in_child(_validate, engine, name, number, rows, failure=failure, **limits)


def _validate(engine: sa.Engine, name: str, number: int, rows: WhichRows) -> Validated:
    past = as_read_by_version(engine, name, number, rows)
    reference, output = past.version.report.reference, past.model.output
    bins, parts = np.zeros(reference.size), []
    for matrix, own_outcomes, own_weights in past.matrices():
        own = past.model.log_odds(matrix)
        bins += reference.count(matrix, output.drift_scores(own), own_weights)
        parts.append((own, own_outcomes, own_weights))
    log_odds, outcome, weight = map(np.concatenate, zip(*parts, strict=True))
    bins *= effective_rows(weight) / weight.sum()
    known, own_metrics = ~np.isnan(outcome), None
    outcomes = int(known.sum())
    if not isinstance(output, DefaultOutput) and rows.dataset_id and not rows.target:
        # The outcomes are then grades or rates, which the tests of defaults must not see.
        if outcomes:
            own_metrics = output.metrics(log_odds[known], outcome[known], weight[known])
        outcome, known = np.full(len(outcome), np.nan), np.zeros_like(known)
    with engine.connect() as connection:
        policy = get_policy(connection, name).policy
        tests = assess(connection, past.version, policy, bins, log_odds, outcome, weight)
        overlaps = overlap_warnings(connection, past.version, rows)
    if own_metrics:
        failed = [Alert(kind=kind, text=text) for kind, text in own_metrics.alerts().items()]
        tests = tests.model_copy(update={"alerts": [*failed, *tests.alerts]})
    tested = tests.performance
    mean_pd = None
    if isinstance(output, DefaultOutput):
        mean_pd = np.average(output.predict(log_odds)[:, 0], weights=weight)
    return Validated(
        **dict(tests),
        version=number,
        source=past.source,
        rows=len(outcome),
        failed_rows=past.failed,
        outcomes=outcomes,
        auc=tested.auc if tested else None,
        mean_pd=tested.mean_pd if tested else mean_pd,
        default_rate=tested.default_rate if tested else None,
        rating=own_metrics if isinstance(own_metrics, RatingMetrics) else None,
        loss_rate=own_metrics if isinstance(own_metrics, LossRateMetrics) else None,
        weighting=past.weighting,
        population_default_rate=past.population_default_rate,
        was_fitted_to_these=bool(overlaps),
        warnings=overlaps + past.warnings,
    )
