"""A model's first page: how it is doing, and what needs someone."""

from dataclasses import dataclass
from functools import cached_property

from fastapi import Response

from riskplane.app import monitoring
from riskplane.app.decisions.reviews import WhichCases, review_queue
from riskplane.app.jobs.records import list_jobs
from riskplane.app.monitoring.experiments import experiment_results
from riskplane.app.registry import promotion
from riskplane.app.registry.policies import PolicyVersion, get_policy
from riskplane.app.registry.versions import (
    ModelState,
    Version,
    VersionSummary,
    get_model,
    get_version,
    list_versions,
)
from riskplane.app.registry.wording import wording_warnings
from riskplane.app.simulation import validated
from riskplane.app.web.dashboard.loan_values import is_priced
from riskplane.app.web.dashboard.rendering import ModelPage, Page, page_router
from riskplane.app.web.dependencies import Reader
from riskplane.models.policy import NoticeTexts

router = page_router("/ui/models/{name}")

# Money and an experiment's verdict are worked out row by row. Past so many rows, this page links
# to them instead. Everything else comes from running totals.
_MOST_ROWS = 20_000


@router.get("/overview")
def show_overview(_: Reader, page: ModelPage) -> Response:
    model, health = page.read(get_model, page.name), monitoring.health(page.engine, page.name)
    versions = page.read(list_versions, page.name)
    recommended = [job.recommended_version for job in page.read(list_jobs, page.name, 10)]
    newest = next(filter(None, recommended), versions[-1].version)
    live = None
    if model.live_version and health.status != "unknown":
        version = page.read(get_version, page.name, model.live_version)
        policy = page.read(get_policy, page.name, model.policy_version)
        live = Live(page, model, version, policy)
    return page.render(
        "overview.html",
        model=model,
        health=health,
        live=live,
        newest=next(one for one in versions if one.version == newest),
        referrals=page.read(review_queue, WhichCases(model=page.name, limit=1)).waiting,
    )


@dataclass
class Live:
    """What is known of the live version under the policy in force."""

    page: Page
    model: ModelState
    version: Version
    standing: PolicyVersion

    @cached_property
    def ever(self) -> monitoring.Report:
        return monitoring.report(self.page.engine, self.model.name, self.version.version)

    @property
    def is_priced(self) -> bool:
        return is_priced(self.standing.policy)

    @property
    def money(self) -> dict[str, float]:
        """Return the strategy's sums over the validation rows that the policy approves."""
        if not self.is_priced or self.version.metrics.rows > _MOST_ROWS:
            return {}
        table = self.page.read(validated.cutoffs, self.model.name, self.version.version)
        return next(row.totals for row in table.cutoffs if "approve" in row.marks)

    @property
    def verdict(self) -> str | None:
        """Return the running experiment's finding, or None if it is not worked out here."""
        experiment = self.standing.policy.experiment
        logged = sum(one.decisions for one in self.ever.versions)
        if experiment is None or logged > _MOST_ROWS:
            return None
        return self.page.read(experiment_results, self.model.name, experiment.name).verdict.finding

    @property
    def lacks_wording(self) -> bool:
        return bool(self.page.read(wording_warnings, self.version, self.standing.policy))

    @property
    def lacks_notice_texts(self) -> bool:
        return any(
            getattr(self.standing.policy.notice, name) is None for name in NoticeTexts.model_fields
        )

    def may_be_replaced_by(self, other: VersionSummary) -> bool:
        """Say whether a later version validated better, and has not been live and taken off."""
        own, moves = self.version, self.page.read(promotion.history, self.model.name)
        return (
            other.version > own.version
            and other.job_id != own.job_id
            and other.output == own.output
            and other.metrics.quality > own.metrics.quality
            and all(move.version != other.version for move in moves)
        )
