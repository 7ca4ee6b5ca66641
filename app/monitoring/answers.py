"""The shapes that monitoring answers in. A figure that cannot be known yet is null."""

from datetime import date
from typing import Literal

from pydantic import Field

from riskplane.models.metrics.backtests import Baseline, Concentration
from riskplane.models.metrics.ranking import AucComparison
from riskplane.models.metrics.results import Result
from riskplane.models.metrics.stability import Drift
from riskplane.models.policy import PointsScale


class Alert(Result):
    kind: Literal[
        "score_drift", "field_drift", "ranking", "calibration", "segment", "vintage", "damage"
    ]
    subject: str | None = Field(default=None, description="The field, grade, segment or cohort.")
    text: str


class ScoresOnScale(Result):
    scale: PointsScale
    decisions: int
    mean_score: float


class Traffic(Result):
    decisions: int
    demo_decisions: int = Field(description="How many of them are replayed sample traffic.")
    approval_rate: float | None = Field(description="Of final decisions, as the next two are.")
    referral_rate: float | None = Field(description="Those that still wait for a review.")
    decline_rate: float | None
    booked: int = Field(description="The approvals that have a booking.")
    booked_rate: float | None = Field(description="Their share of the approvals.")
    counteroffers: int = Field(description="The declines that came with one. None is an approval.")
    counteroffer_rate: float | None = Field(description="Their share of the decisions.")
    counteroffers_taken: int = Field(description="As a booking or an outcome says.")
    counteroffers_taken_rate: float | None = Field(description="Their share of the counter-offers.")
    mean_score: float | None = Field(description="Null across several points scales.")
    scores: list[ScoresOnScale] = Field(description="The mean score on each scale.")
    mean_pd: float | None


class Day(Traffic):
    day: date


class Graded(Result):
    """A name comes once for each band of PDs that it has stood for. A rating's grades have none."""

    grade: str
    min_pd: float | None = None
    max_pd: float | None = None


class GradeShare(Graded):
    decisions: int
    share: float


class Backtest(Result):
    """Predicted against actual defaults, among the decisions whose outcome is known."""

    outcomes: int
    defaults: int
    default_rate: float
    default_rate_low: float
    default_rate_high: float
    mean_pd: float | None
    jeffreys_p_value: float | None = Field(description="Small if the PD is too low.")
    excess_p_value: float | None = Field(default=None, description="Of so many defaults or more.")
    shortfall_p_value: float | None = Field(default=None, description="Of so few or fewer.")
    underestimated: bool
    overestimated: bool = False


class GradeBacktest(Backtest, Graded):
    pass


class Performance(Backtest):
    auc: float | None = None
    auc_low: float | None = None
    auc_high: float | None = None
    gini: float | None = None
    ks: float | None = None
    tied: bool = Field(default=False, description="Nine in ten of these loans have one score.")
    brier: float | None
    baseline: Baseline | None = None
    auc_change_p_value: float | None = Field(default=None, description="Small if AUC has fallen.")
    auc_fell: bool = False
    grades: list[GradeBacktest]


class Contender(Result):
    version: int
    approval_rate: float | None
    mean_pd: float | None
    auc: float | None
    brier: float | None


class Comparison(Result):
    """Champion and challenger, on the decisions that both scored."""

    champion: Contender
    challenger: Contender
    running: bool = Field(description="Whether it still shadows this version's new decisions.")
    decisions: int
    waiting: int = Field(description="Not yet scored by the challenger.")
    unscored: int = Field(description="The challenger refused these, or answered in another kind.")
    agreement: float | None = Field(description="The same decision or, for ratings, grade.")
    swapped_in: int = Field(description="Only the challenger would approve these.")
    swapped_out: int = Field(description="Only the champion approved these.")
    outcomes: int
    auc_gain: AucComparison | None = Field(description="The challenger's less the champion's.")


class Route(Result):
    """The decisions that reached their final state by one route, such as an override."""

    decisions: int
    outcomes: int
    defaults: int
    default_rate: float | None
    mean_pd: float | None = Field(description="Of those with an outcome.")


class Reviews(Result):
    referred: int = Field(description="By the engine, whether or not they still wait.")
    waiting: int
    override_rate: float | None = Field(description="Of the engine's approvals and declines.")
    low_side_override_rate: float | None = Field(description="Of its declines.")
    high_side_override_rate: float | None = Field(description="Of its approvals.")
    approved: Route = Field(description="By the engine, and not overridden.")
    referrals_approved: Route
    referrals_declined: Route
    low_side_overrides: Route = Field(description="Declines that a person approved.")
    high_side_overrides: Route = Field(description="Approvals that a person declined.")
    counteroffers_taken: Route = Field(description="With the offers' own PDs.")


class BorrowedDrift(Result):
    """A version that the policy borrows, against its own validation rows."""

    model: str
    version: int
    decisions: int = Field(description="Those that borrowed it.")
    score: Drift
    fields: dict[str, Drift] = Field(description="Those that are sent, and not the derived ones.")

    @property
    def label(self) -> str:
        return f"{self.model}, version {self.version}"


class Holding(Result):
    version: int
    decisions: int
    demo_decisions: int
    outcomes: int
    challengers: list[int] = Field(description="Their comparisons are in this version's report.")


class DatedLoans(Result):
    loans: int
    not_scored: int = Field(description="Further loans, of the back book, which are in no test.")
    performance_window_months: int | None
    bad_days: int | None = Field(description="The days past due that put a loan in default.")
    too_young: int = Field(
        description="Not yet seen at the window's age, and so in no back-test. With no window, all."
    )
    lost: int = Field(
        description="Those of them that are no longer reported, though not known to have closed."
    )
    left_by_purge: int = Field(
        description="In no back-test, since a purge has taken others of their month of booking."
    )
    recounting: bool = Field(
        description="Back-tests are still catching up with a new definition or file."
    )


class Report(Traffic):
    model: str
    version: int
    since: date | None
    until: date | None
    alerts: list[Alert]
    score: Drift
    fields: dict[str, Drift]
    borrowed: list[BorrowedDrift]
    days: list[Day] = Field(description="Oldest first; a day without decisions is left out.")
    grades: list[GradeShare] = Field(description="Best first.")
    concentration: Concentration | None = Field(description="Null across several grade scales.")
    performance: Performance | None
    challengers: list[Comparison]
    reviews: Reviews | None = Field(description="Null for a rating model.")
    versions: list[Holding] = Field(description="All of the model's that have decided, on any day.")
    dated_loans: DatedLoans = Field(description="All of the model's.")


class Assessment(Result):
    """Monitoring's tests, of applicants who are not from the log."""

    alerts: list[Alert]
    score: Drift
    fields: dict[str, Drift]
    performance: Performance | None


class Health(Result):
    """The live version: drift from `since` on, and back-tests of all its outcomes."""

    status: Literal["not_live", "quiet", "healthy", "alert", "unknown"]
    text: str
    version: int | None
    since: date
    decisions: int = 0
    demo_decisions: int = 0
    approval_rate: float | None = None
    score_psi: float | None = None
    field_psi: dict[str, float] = Field(default_factory=dict)
    borrowed: list[BorrowedDrift] = Field(default_factory=list)
    alerts: list[Alert] = Field(default_factory=list)
