"""A model of default: one log-odds, which gives a probability of default (PD).

An outcome of 1 is a default, and 0 is a good loan.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import computed_field
from scipy.special import logit

from riskplane.models.arrays import Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.metrics.backtests import (
    Baseline,
    Loans,
    RankedLoans,
    effective_loans,
    jeffreys_interval,
    matched_baseline,
)
from riskplane.models.metrics.calibration import (
    calibration_bins,
    calibration_slope,
    clip_probability,
)
from riskplane.models.metrics.ranking import (
    AucComparison,
    RankedRows,
    auc,
    auc_interval,
    compare_auc,
)
from riskplane.models.metrics.results import ratio, weights_or_ones
from riskplane.models.outputs.base import Columns, GradeBand, Metrics, ScoredRows
from riskplane.models.outputs.logit import LogitOutput, inverse_logit
from riskplane.models.outputs.target import Labelling, TargetOptions, find_labels
from riskplane.models.parsing.spelling import category_key, read_flag
from riskplane.models.policy import PointsScale, Policy
from riskplane.models.wording import listed

_FEW_VALIDATION_DEFAULTS = 30
# The mean PD is far from the default rate if their odds differ by half, and beyond chance.
_FAR_ODDS_RATIO, _SIGNIFICANT_Z = 1.5, 3.0


pd_of = inverse_logit


@dataclass(frozen=True)
class DefaultOutput(LogitOutput):
    kind = "default"
    expression_name = "pd"
    description = "a model of default"
    answer_description = "the policy's grades, and no grade probabilities"
    classes = ("good", "bad")
    link = "logit"
    companion_exports = ("test-applicants",)
    compared_field = "decision"
    algorithms = ("scorecard", "logistic", "gbdt", "rls_gnhsvm", "blend", "monotone_gbdt")
    unsupported_options: ClassVar = {"merge_grades": "needs `grades`"}
    min_rows_per_class = 10
    min_validation_rows_per_class = 2

    def require_pd(
        self, consequence: str, subject: str = "This", *, field: str | None = None
    ) -> None:
        """Let the caller go on: this is the kind that predicts a PD."""

    def read_target(
        self, options: TargetOptions, values: Sequence[str], indeterminate: frozenset[str]
    ) -> Labelling:
        bad = find_labels("bad_label", options.bad_label, options.target, values)
        good = find_labels("good_label", options.good_label, options.target, values)
        if twice := (bad & good) | (indeterminate & (bad | good)):
            raise InputError(
                f"{listed(sorted(twice))} is given more than one of the meanings good, default "
                "and left out."
            )
        notices: tuple[str, ...] = ()
        if options.good_label is None:
            good = frozenset(values) - bad - indeterminate
            bad_meanings = {_meaning(value) for value in bad}
            lookalikes = sorted(value for value in good if _meaning(value) in bad_meanings)
            if lookalikes and len(values) > 2:
                raise InputError(
                    f"The target '{options.target}' also holds {listed(lookalikes)}, which "
                    f"looks like {listed(sorted(bad))} spelled another way. "
                    "Add it to `bad_label` or to `indeterminate_label`.",
                    field="indeterminate_label",
                )
            if len(good) > 1 and not options.lifetime:
                notices = (
                    f"The target values {listed(sorted(good))} all count as good. "
                    "Add to `indeterminate_label` any that mean that the outcome is not known yet.",
                )
        outcomes = dict.fromkeys(good, 0) | dict.fromkeys(bad, 1)
        return Labelling(self.classes, outcomes, indeterminate, notices)

    def describe_shortage(
        self, rare: Mapping[str, int], minimum: int, unit: str, where: str
    ) -> str:
        found = ", ".join(f"'{name}' has {count}" for name, count in rare.items())
        problem = "Only one class is left" if 0 in rare.values() else f"Too few {unit}"
        return f"{problem}{where}: {found}, and each outcome needs {minimum} {unit}."

    def count_defaults(self, class_rows: Mapping[str, int]) -> int:
        return class_rows["bad"]

    @property
    def lightgbm_objective(self) -> dict[str, Any]:
        return {"objective": "binary"}

    def grade(self, predicted: Floats, policy: Policy) -> Integers:
        return policy.grade_each(predicted[:, 0])

    def answer_fields(self, predicted: Floats) -> Columns:
        return {"probability_of_default": predicted[:, 0].tolist()}

    def prediction_column(self, predicted: Floats) -> Columns:
        return {"probability_of_default": predicted[:, 0]}

    def metrics(
        self, log_odds: Floats, outcome: Integers, weight: Floats | None
    ) -> "BinaryMetrics":
        return binary_metrics(outcome, pd_of(log_odds), weight, Policy().decline_cutoff)

    def validation_columns(self, rows: ScoredRows) -> Columns:
        known = {"defaulted": rows.outcome, "weight": rows.row_weights}
        return known | self.prediction_column(pd_of(rows.log_odds))

    def group_metrics(self, rows: ScoredRows, too_small: bool) -> dict[str, Any]:
        pd, outcome, weight = pd_of(rows.log_odds[:, 0]), rows.outcome, rows.row_weights
        loans = effective_loans(outcome == 1, weight)
        default_rate = float(np.average(outcome, weights=weight))
        low, high = jeffreys_interval(default_rate * loans, loans)
        has_both_outcomes = outcome.min() < outcome.max()
        return {
            "auc": auc(outcome, pd, weight) if has_both_outcomes and not too_small else None,
            "mean_pd": np.average(pd, weights=weight),
            "default_rate": default_rate,
            "default_rate_low": low,
            "default_rate_high": high,
        }

    def compare_ranking(
        self, models: Mapping[str, Floats], baseline: Floats, outcome: Integers, weight: Floats
    ) -> dict[str, AucComparison]:
        return {name: compare_auc(outcome, own, baseline, weight) for name, own in models.items()}

    def miscalibration(self, rows: ScoredRows) -> tuple[float, float] | None:
        is_bad, weight = rows.outcome == 1, rows.row_weights
        pd = np.average(pd_of(rows.log_odds[:, 0]), weights=weight)
        rate = np.average(is_bad, weights=weight)
        odds_ratio = pd * (1 - rate) / (rate * (1 - pd))
        standard_error = np.sqrt(rate * (1 - rate) / effective_loans(is_bad, weight))
        by_chance = abs(pd - rate) < _SIGNIFICANT_Z * standard_error
        is_near = 1 / _FAR_ODDS_RATIO < odds_ratio < _FAR_ODDS_RATIO
        return None if by_chance or is_near else (pd, rate)

    def grade_bands(self, policy: Policy) -> list[GradeBand]:
        floors = [0.0, *(grade.max_pd for grade in policy.grades[:-1])]
        return [
            GradeBand(grade.name, floor, grade.max_pd)
            for grade, floor in zip(policy.grades, floors, strict=True)
        ]

    def backtest(self, loans: Loans, alpha: float) -> dict[str, Any]:
        return loans.tested_against_pd(alpha)

    def read_challenger(
        self, logged: Mapping[str, Sequence[Any]], scales: Iterable[PointsScale]
    ) -> tuple[Sequence[Any], Floats]:
        return logged["challenger_decision"], logit(np.array(logged["challenger_pd"], np.float64))

    def notice_warnings(self, unworded: Sequence[str]) -> list[str]:
        warning = (
            f"No sentence is written for {'. Nor is there one for '.join(unworded)}. A notice "
            "that gives one of these as a reason is not ready to send until you word it, under "
            "Policy › Reasons."
        )
        return [warning] if unworded else []

    def log_training_warnings(self, subject: str) -> list[str]:
        return []


DEFAULT = DefaultOutput()


class BinaryMetrics(Metrics):
    auc: float
    auc_low: float
    auc_high: float
    gini: float
    ks: float
    brier: float
    log_loss: float
    mean_pd: float
    default_rate: float
    calibration_error: float
    """The mean gap between PD and the default rate, over tenths of the rows."""
    calibration_slope: float | None
    """A slope of 1 is right. Under 1, the PDs are too extreme."""
    cutoff: float
    """The next five figures treat a PD above this as a predicted default."""
    precision: float | None
    recall: float
    f1: float
    g_mean: float
    accuracy: float
    rows: int
    defaults: int
    """These two are counts, whatever the weights."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def weighted(self) -> bool:
        """Whether weights have moved `default_rate` away from `defaults` over `rows`."""
        return not math.isclose(self.default_rate * self.rows, self.defaults)

    @property
    def output(self) -> DefaultOutput:
        return DEFAULT

    @property
    def quality(self) -> float:
        return self.auc

    @property
    def sentence(self) -> str:
        caveat = ", which may be no better than chance" if self.auc_low <= 0.5 else ""
        interval = f"95% interval {self.auc_low:.3f} to {self.auc_high:.3f}"
        return f"Its AUC is {self.auc:.3f} ({interval}){caveat}."

    @property
    def cells(self) -> dict[str, str]:
        others = {"Gini": self.gini, "KS": self.ks, "Brier": self.brier, "Log loss": self.log_loss}
        with_interval = f"{self.auc:.3f} ({self.auc_low:.3f}-{self.auc_high:.3f})"
        return {"AUC": with_interval} | {name: f"{value:.3f}" for name, value in others.items()}

    def signs_of_chance(self, rows: ScoredRows) -> list[str]:
        where = "reaches" if self.auc_high >= 0.5 else "lies below"
        return [f"The AUC's interval {where} 0.5"] if self.auc_low <= 0.5 else []

    def small_sample_warnings(self) -> list[str]:
        if (fewer := min(self.defaults, self.rows - self.defaults)) >= _FEW_VALIDATION_DEFAULTS:
            return []
        return [f"Only {fewer} validation rows have the rarer outcome, so the figures are rough."]

    def auc_baseline(self, loans: RankedLoans, load: Callable[[], ScoredRows]) -> Baseline | None:
        if loans.are_tied:  # Matching a single PD would leave no ranking to fall short of.
            return Baseline(auc=self.auc, auc_low=self.auc_low, min_pd=None, max_pd=None)
        rows = load()
        return matched_baseline(loans, rows.log_odds[:, 0], rows.outcome, rows.row_weights)

    @property
    def default_auc(self) -> float:
        return self.auc

    def backward_auc(self, *, trust_level: bool) -> float | None:
        # On few rows the AUC is uncertain, and then the level of the PDs decides.
        is_mirrored = trust_level and abs(self.mean_pd - self.default_rate) > 0.5
        return self.auc if self.auc_high < 0.5 or (self.auc < 0.5 and is_mirrored) else None

    def reweighting(self, stated_rate: float | None) -> tuple[float, float] | None:
        rates = stated_rate or self.default_rate, self.defaults / self.rows
        return None if math.isclose(*rates) else rates


def binary_metrics(
    outcome: ArrayLike, pd: ArrayLike, weight: Floats | None, cutoff: float
) -> BinaryMetrics:
    is_bad, pd = np.asarray(outcome) == 1, np.ravel(pd).astype(np.float64)
    weight = weights_or_ones(weight, len(pd))
    ranked = RankedRows.of(is_bad, pd, weight)
    area = ranked.auc
    low, high = auc_interval(area, ranked.variance(ranked.influence))
    bins = calibration_bins(ranked)
    likelihood = clip_probability(np.where(is_bad, pd, 1 - pd))

    flagged = pd > cutoff
    bads, goods = ranked.bad_weight.sum(), ranked.good_weight.sum()
    caught, passed = ranked.bad_weight[flagged].sum(), ranked.good_weight[~flagged].sum()
    return BinaryMetrics(
        auc=area,
        auc_low=low,
        auc_high=high,
        gini=2 * area - 1,
        ks=ranked.ks,
        brier=np.average((pd - is_bad) ** 2, weights=weight),
        log_loss=-np.average(np.log(likelihood), weights=weight),
        mean_pd=np.average(pd, weights=weight),
        default_rate=bads / (bads + goods),
        calibration_error=sum(b.share * abs(b.mean_pd - b.default_rate) for b in bins),
        calibration_slope=calibration_slope(ranked),
        cutoff=cutoff,
        precision=ratio(caught, weight[flagged].sum()),
        recall=caught / bads,
        f1=2 * caught / (bads + weight[flagged].sum()),
        g_mean=math.sqrt(caught / bads * passed / goods),
        accuracy=(caught + passed) / (bads + goods),
        rows=len(pd),
        defaults=int(is_bad.sum()),
    )


def _meaning(value: str) -> str | bool:
    """Return what the spellings of one label share: `BAD` and `bad`; `1`, `Y` and `true`."""
    flag = read_flag(value)
    return category_key(value) if flag is None else flag
