"""All that is shown about one version, on its page and in its report."""

from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from riskplane.app.jobs.records import Job, get_job
from riskplane.app.registry import analysis, promotion
from riskplane.app.registry.policies import PolicyVersion, get_policy
from riskplane.app.registry.versions import (
    ModelState,
    Version,
    get_model,
    get_version,
    load_evidence,
)
from riskplane.app.web.dashboard import judged_charts
from riskplane.app.web.dashboard.charts import Chart
from riskplane.app.web.dashboard.judged_charts import Curves
from riskplane.models.catalog import CATALOG
from riskplane.models.evaluation.rating import RatingMetrics


@dataclass(frozen=True)
class VersionReview:
    model: ModelState
    version: Version
    job: Job
    policy: PolicyVersion
    fairness: analysis.Fairness
    history: list[promotion.Promotion]
    """The moves that put this version live or took it off."""
    curves: Curves | None
    """None for a rating model."""

    @classmethod
    def load(cls, connection: sa.Connection, name: str, number: int) -> Self:
        version = get_version(connection, name, number)
        policy = get_policy(connection, name)
        curves = None
        if not isinstance(version.report.metrics, RatingMetrics):
            curves = Curves.of(load_evidence(connection, name, number), policy.policy.scale)
        moves = promotion.history(connection, name)
        return cls(
            model=get_model(connection, name),
            version=version,
            job=get_job(connection, version.job_id),
            policy=policy,
            fairness=analysis.fairness(connection, name, number),
            history=[move for move in moves if number in (move.version, move.previous_version)],
            curves=curves,
        )

    @property
    def warnings(self) -> list[str]:
        """Its own and its job's, less those that the job labels with an algorithm."""
        labels = tuple(fit.algorithm + end for fit in self.job.fits for end in (": ", " failed: "))
        shared = [warning for warning in self.job.warnings if not warning.startswith(labels)]
        return list(dict.fromkeys([*self.version.report.warnings, *shared]))

    @property
    def family(self) -> str:
        """The algorithm's key, with every SVM as `svm`."""
        key = self.version.algorithm
        return "svm" if key in CATALOG and CATALOG[key].estimator else key

    @property
    def charts(self) -> dict[str, Chart]:
        if self.curves is None:
            return {}
        own = {f"Version {self.version.version}": self.curves}
        return {
            "roc": judged_charts.roc_chart(own),
            "calibration": judged_charts.calibration_chart(own),
            "scores": judged_charts.separation_chart(self.curves),
        }
