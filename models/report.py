"""What training says about a version and about a job. Stored as JSON beside the artifact."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from riskplane.models.definition import DefaultDefinition
from riskplane.models.evaluation.alternatives import AlternativeSearch
from riskplane.models.evaluation.fairness import AgeTest
from riskplane.models.fields.bin_layout import BinLayout
from riskplane.models.fields.shapes import Shape
from riskplane.models.lifetime.curves import Curves
from riskplane.models.metrics.ranking import AucComparison
from riskplane.models.metrics.results import Result
from riskplane.models.metrics.stability import Reference
from riskplane.models.outputs import AnyMetrics, Output
from riskplane.models.parsing.table import SampleCounts
from riskplane.models.policy import PointsScale
from riskplane.models.sampling.rows import Rows

_EARLIER_WARNINGS_OF_FIGURES = (
    *("Its mean PD is", "It ranks the data set backwards", "The points scale was assumed"),
    *("The AUC's interval", "Only ", "The bins were given"),
)


class Periods(Result):
    """The first and last value of the date column, on each side of an out-of-time split."""

    training_from: str
    training_to: str
    validation_from: str
    validation_to: str


class Validation(Result):
    """How the metrics were measured."""

    method: Literal["nested_cross_validation", "hold_out", "out_of_time", "recalibration", "import"]
    sentence: str
    rows: int
    refitted: bool = True
    """Whether the stored version went on to learn from the validation rows too."""
    periods: Periods | None = None


class DataSummary(Result):
    rows: int
    """The rows that the model learned from."""
    defaults: int | None
    """None unless it is a model of default."""
    class_rows: dict[str, int]
    rows_left_out: dict[str, int]
    """The counts by cause. Each cause completes "left out for ..."."""
    columns_set_aside: dict[str, str]
    """Every column that is not scored, with why."""
    protected: tuple[str, ...]
    group_probabilities: dict[str, dict[str, str]] = Field({})
    """The protected columns that hold probabilities, by characteristic and group."""
    counts: SampleCounts | None = None
    """If a loan history labelled the table, what became of each application."""

    @classmethod
    def of(
        cls, rows: Rows, output: Output, aside: dict[str, str], protected: Sequence[str]
    ) -> Self:
        class_rows = output.count_rows(rows.outcome)
        return cls(
            rows=len(rows.outcome),
            defaults=output.count_defaults(class_rows),
            class_rows=class_rows,
            rows_left_out=rows.left_out,
            columns_set_aside=aside,
            protected=tuple(protected),
        )


class EffectPoint(Result):
    label: str
    share: float
    """The bin's share of the sampled training rows."""
    log_odds: float
    """The field's mean contribution here. Above 0 is riskier than the average applicant.

    In a rating model it is the pull toward the worse grades.
    """


class ScorecardBin(Result):
    label: str
    low: float | None = None
    high: float | None = None
    values: tuple[str, ...] | tuple[float, ...] = ()
    null: bool = False
    """These four fields are as in `Bin`. An earlier release's scorecard has only the label."""
    rows: float
    """The training rows, or their summed weights if the job has a weight column."""
    default_rate: float | None
    weight_of_evidence: float
    """ln(share of goods / share of bads): above 0 is safer."""
    log_odds: float

    def points(self, scale: PointsScale) -> float:
        return -scale.factor * self.log_odds


class CardField(Result):
    bins: BinLayout
    """The bins, in the form that the option `bins` takes."""
    information_value: float
    coefficient: float
    """Its coefficient in the regression on weights of evidence, before the points are refined."""
    variance_inflation: float
    correlations: dict[str, float]
    """The correlation of its weights of evidence with those of each field on the card."""


class DroppedField(Result):
    why: str
    information_value: float


class Scorecard(Result):
    """The score is `base_points` plus the points of one bin from each field."""

    intercept: float
    fields: dict[str, list[ScorecardBin]]
    statistics: dict[str, CardField] = Field({})
    dropped: dict[str, DroppedField] = Field({})
    """The job's other fields. An earlier release's card has neither."""
    is_an_edit: bool | None = None
    """Whether it was validated as an edit of its parent. None if an earlier release trained it."""
    population_default_rate: float | None = None
    """The rate that the bins' rows and default rates are weighted to, if any."""
    whole_points: PointsScale | None = None
    """The scale on which its points were rounded to whole numbers, if they were."""

    def base_points(self, scale: PointsScale) -> float:
        return scale.score(self.intercept)

    def scale_warnings(self, in_force: PointsScale) -> list[str]:
        """Warn if a policy with this scale would not score by the card's whole points."""
        if self.whole_points is None or self.whole_points == in_force:
            return []
        return [
            f"The scorecard's points are whole on a scale of {self.whole_points.in_words}. The "
            f"policy's is {in_force.in_words}. Its PDs are the same, but its points and scores are "
            "converted to the policy's scale. To score by whole points, give the policy the "
            "card's scale, or train the card again on the policy's."
        ]


class SuspectedWrongLabel(Result):
    """A training row whose label is suspected to be wrong."""

    row: int
    """The row's number in the training table, from 1."""
    label: str
    discount: float
    """From 0 to 1: how far the robust loss ignored this row."""


class FieldAudit(Result):
    share: float
    """The share of sampled applicants whose score can move the wrong way by over half a point."""
    largest_log_odds: float
    """The largest such move of any of them, however small."""


class ShapeAudit(Result):
    """The result of varying one field at a time for sampled applicants, to test the shapes."""

    applicants: int
    against: dict[str, FieldAudit]
    """The fields that have a direction or an order, the largest share first."""
    unused: dict[str, FieldAudit]
    """The fields that have no trend, and so no wrong way: here any move counts."""
    sentence: str

    @property
    def broken(self) -> list[str]:
        return [name for name, found in self.against.items() if found.share]


class SuspectedLeak(Result):
    fields: tuple[str, ...]
    """One field, or a pair."""
    why: str
    vouched_for: bool = False
    """Whether the job's `roles` names every one of them, so that the analyst chose to score it."""


class Assumption(Result):
    """The effect of one odds multiplier. The last two figures come from a logistic regression."""

    odds_multiplier: float
    rejects_default_rate: float
    all_default_rate: float
    """The default rate of the accepted and the rejected together."""
    mean_pd: float
    """The mean PD of both together."""
    auc: float
    """The AUC on held-out accepted loans, whose outcomes are real."""


class RejectInference(Result):
    rejects: int
    rejection_rate: float
    odds_multiplier: float
    filled_fields: tuple[str, ...]
    """The fields that the rejects lack, and that were drawn from accepted loans."""
    multipliers: list[Assumption]
    sentence: str


class Recalibration(Result):
    """log-odds = intercept + slope x the parent's"""

    slope: float
    intercept: float
    source: str
    """Where the outcomes came from, in words."""
    parent_mean_pd: float


class DifferingRow(Result):
    row: int
    """The row's number in the data set, from 1."""
    theirs: float
    ours: float


class Reconciliation(Result):
    """An import's answers, against those that the incumbent itself gave the same rows."""

    column: str
    holds: Literal["score", "probability_of_default"]
    rows: int
    """The number of rows that have a value in that column."""
    differing: int
    tolerance: float
    """The most that rounding can explain in any row."""
    largest_difference: float
    differences: list[DifferingRow]
    """Up to 1,000 of the rows that differ, the largest difference first."""
    sentence: str


class Import(Result):
    format: str
    file_sha256: str
    scale: PointsScale | None
    """The points scale of the incumbent's scores, if it has one."""
    scale_is_assumed: bool
    scale_is_doubtful: bool
    """Whether the scale gives a mean PD that is too far from the default rate to trust it."""
    reconciliation: Reconciliation | None

    @property
    def promotion_warnings(self) -> list[str]:
        """Why it may not answer as the incumbent does. Each completes "Version 1 ..."."""
        warnings = []
        if (found := self.reconciliation) and found.differing:
            warnings.append(
                f"is not reconciled with the incumbent: {found.differing:,} of {found.rows:,} "
                "rows differed when it was imported."
            )
        if self.scale_is_doubtful:
            warnings.append("rests on a points scale whose PDs did not fit its data set.")
        return warnings


class VersionReport(Result):
    algorithm: str
    metrics: AnyMetrics
    validation: Validation
    parameters: dict[str, Any]
    seed: int
    library_versions: dict[str, str]
    data: DataSummary
    definition: DefaultDefinition | None = None
    curves: Curves | None = None
    importance: dict[str, float]
    """Each field's mean absolute contribution in log-odds, the largest first."""
    effects: dict[str, list[EffectPoint]]
    shapes: dict[str, Shape] = Field({})
    """Every field's monotonic constraint, whether or not it is kept. A rating model has none."""
    keeps_shapes: bool = False
    """Whether it was built so that no applicant's PD can move against `shapes`."""
    monotone: bool = False
    """Whether it keeps its shapes and no field was left free."""
    shape_audit: ShapeAudit | None = None
    """None for a rating model, and for a version that was stored without shapes."""
    shape_costs: dict[str, AucComparison] = Field({})
    """If it keeps its shapes: the AUC won back by each field's part of a free correction.

    The largest first, and only where it is beyond chance.
    """
    suspected_leaks: tuple[SuspectedLeak, ...] = ()
    no_signal: bool = False
    """Whether it may be no better than chance."""
    scorecard: Scorecard | None = None
    reject_inference: RejectInference | None = None
    recalibration: Recalibration | None = None
    alternative: AlternativeSearch | None = None
    """The search that found it, if it is a less discriminatory alternative."""
    imported: Import | None = None
    """A recalibration of an import keeps its parent's."""
    blend_weights: dict[str, float] | None = None
    doubtful_rows: tuple[SuspectedWrongLabel, ...] = ()
    age_test: AgeTest | None = None
    reference: Reference
    unhonoured_options: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    warnings_of_figures: tuple[str, ...] = ()
    """The `warnings` that are about its metrics or its PDs, which a recalibration replaces."""
    cpu_seconds: float

    @model_validator(mode="before")
    @classmethod
    def _sort_earlier_warnings(cls, stored: Any) -> Any:
        """Find the warnings about figures in a report from a release that did not mark them.

        Those releases also passed them on to a recalibration, where they no longer hold.
        """
        if not isinstance(stored, dict) or "warnings_of_figures" in stored:
            return stored
        warnings = stored.get("warnings", ())
        of_figures = [one for one in warnings if one.startswith(_EARLIER_WARNINGS_OF_FIGURES)]
        if stored.get("recalibration"):
            return stored | {"warnings": [one for one in warnings if one not in of_figures]}
        return stored | {"warnings_of_figures": of_figures}

    @property
    def leaking_fields(self) -> list[str]:
        """The fields of the suspected leaks that the analyst has not vouched for."""
        leaks = [leak for leak in self.suspected_leaks if not leak.vouched_for]
        return list(dict.fromkeys(name for leak in leaks for name in leak.fields))


class GuaranteeCost(Result):
    """The best version that keeps its shapes, against the most accurate that does not."""

    guaranteed: str
    rival: str
    auc: AucComparison
    """The rival's AUC less the guaranteed one's, on the same rows. Below 0 there is no cost."""
    fields: dict[str, AucComparison]
    """What each field's part of a free correction wins back, the largest first."""
    sentence: str


class Leaderboard(Result):
    recommended: str | None
    """An algorithm, or None if none honoured the job's options."""
    why: str
    versus_scorecard: dict[str, AucComparison]
    """Each algorithm's AUC less the scorecard's, on the same rows. Empty without a scorecard."""
    guaranteed: tuple[str, ...] = ()
    """The algorithms whose versions keep their shapes."""
    guarantee_cost: GuaranteeCost | None = None
    """None unless the job has versions of both kinds."""
