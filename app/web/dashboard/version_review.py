"""All that is shown about one version, on its page and in its report."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import sqlalchemy as sa

from riskplane.app.datasets.store import Dataset, find_dataset
from riskplane.app.jobs.records import Job, get_job
from riskplane.app.registry import promotion
from riskplane.app.registry.policies import PolicyVersion, get_policy
from riskplane.app.registry.versions import (
    ModelState,
    Version,
    derived_inputs,
    get_model,
    get_version,
    load_validation_set,
)
from riskplane.app.simulation import validated
from riskplane.app.web.dashboard import validation_charts
from riskplane.app.web.dashboard.charts import Chart
from riskplane.app.web.dashboard.curve_charts import comparison_charts
from riskplane.app.web.dashboard.job_options import StatedOption, stated_options
from riskplane.app.web.dashboard.validation_charts import Curves
from riskplane.app.workbench.difference import Difference, difference
from riskplane.models.catalog import CATALOG
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.lifetime.comparison import Comparison


@dataclass(frozen=True)
class VersionReview:
    model: ModelState
    version: Version
    job: Job
    dataset: Dataset | None
    """The training data, or None once it is erased."""
    rejects: Dataset | None
    """The rejected applicants that it also learned from, unless they have been erased."""
    derived_inputs: dict[str, list[str]]
    difference: Difference | None
    """How the version differs from its parent."""
    has_row_numbers: bool
    policy: PolicyVersion
    fairness: validated.Fairness
    history: list[promotion.Promotion]
    """The moves that put this version live or took it off."""
    validation_set: ValidationSet
    weighted: bool
    """Whether the validation rows have weights, from a column or from a population's rate."""

    @classmethod
    def load(cls, connection: sa.Connection, name: str, number: int) -> Self:
        version = get_version(connection, name, number)
        validation_set = load_validation_set(connection, name, number)
        moves = promotion.history(connection, name)
        job = get_job(connection, version.job_id)
        rejects = job.options.get("rejects")
        return cls(
            model=get_model(connection, name),
            version=version,
            job=job,
            dataset=find_dataset(connection, version.dataset_id),
            rejects=find_dataset(connection, rejects["dataset_id"]) if rejects else None,
            derived_inputs=derived_inputs(connection, version),
            difference=difference(connection, version) if version.parent else None,
            has_row_numbers=validation_set.positions is not None,
            policy=get_policy(connection, name),
            fairness=validated.fairness(connection, name, number),
            history=[move for move in moves if number in (move.version, move.previous_version)],
            validation_set=validation_set,
            weighted=validation_set.weight is not None,
        )

    @property
    def warnings(self) -> list[str]:
        """Return the version's own warnings, and those about its job as a whole."""
        shared = [one for one in self.job.warnings if one not in (self.job.fit_warnings or ())]
        return list(dict.fromkeys([*self.version.report.warnings, *shared]))

    @property
    def options(self) -> list[StatedOption]:
        return list(stated_options(self.job.options, self.job.spec))

    @property
    def bins_are_weighted(self) -> bool:
        """Say whether the sizes of the training bins are sums of weights, and not row counts."""
        return self.weighted and self.job.spec.get("weight_column") is not None

    @property
    def miscalibration(self) -> tuple[float, float] | None:
        return self.validation_set.output.miscalibration(self.validation_set)

    @property
    def refitted_mean_pd(self) -> float | None:
        """Return the stored model's mean PD of the validation rows, if a refit recorded it."""
        rows = self.validation_set
        if rows.refitted_log_odds is None:
            return None
        return float(np.average(rows.as_served().pd, weights=rows.row_weights))

    @property
    def family(self) -> str:
        """Return the algorithm's key, or `svm` for any SVM."""
        key = self.version.algorithm
        return "svm" if key in CATALOG and CATALOG[key].estimator else key

    @cached_property
    def lifetime_comparison(self) -> Comparison | None:
        return self.validation_set.compare_curves(self.version.report.curves, self.policy.policy)

    @property
    def lifetime_charts(self) -> list[Chart]:
        return comparison_charts(self.lifetime_comparison) if self.lifetime_comparison else []

    @cached_property
    def curves(self) -> Curves:
        return Curves.of(self.validation_set, self.policy.policy.scale)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        own = {f"Version {self.version.version}": self.curves}
        return {
            "roc": validation_charts.roc_chart(own),
            "calibration": validation_charts.calibration_chart(own),
            "scores": validation_charts.separation_chart(self.curves),
        }
