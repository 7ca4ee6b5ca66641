"""Charts of default models' validation sets. Several versions can share one chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from riskplane.app.web.dashboard.charts import Axis, Chart, Point, Series
from riskplane.models.evaluation import curves
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.metrics.calibration import CalibrationBin
from riskplane.models.policy import PointsScale


@dataclass(frozen=True)
class Curves:
    roc: list[curves.RocPoint]
    calibration: list[CalibrationBin]
    scores: list[curves.ScoreBand]

    @classmethod
    def of(cls, validation_set: ValidationSet, scale: PointsScale) -> Self:
        return cls(
            curves.roc(validation_set, points=120),
            curves.calibration(validation_set),
            curves.score_distribution(validation_set.as_served(), scale, bands=14),
        )

    def caught_at(self, share_of_goods: float) -> float:
        """Return the highest true positive rate whose false positive rate is within the share."""
        return max(
            p.true_positive_rate for p in self.roc if p.false_positive_rate <= share_of_goods
        )


def roc_chart(versions: Mapping[str, Curves]) -> Chart:
    lines = [
        Series(label, [(p.false_positive_rate, p.true_positive_rate) for p in own.roc], tone)
        for tone, (label, own) in enumerate(versions.items())
    ]
    return Chart(
        "Ranking (ROC)",
        Axis.covering("Good loans declined", (0, 1), "%"),
        Axis.covering("Defaults declined", (0, 1), "%"),
        [*lines, Series("Chance", [(0, 0), (1, 1)], mark="guide")],
    )


def calibration_chart(versions: Mapping[str, Curves]) -> Chart:
    lines = [
        Series(label, [(b.mean_pd, b.default_rate) for b in own.calibration], tone, "dotted_line")
        for tone, (label, own) in enumerate(versions.items())
    ]
    shares = [0, *(share for line in lines for point in line.points for share in point)]
    x = Axis.covering("Predicted PD", shares, "%")
    return Chart(
        "Calibration",
        x,
        Axis.covering("Actual default rate", shares, "%"),
        [*lines, Series("As predicted", [(0, 0), (x.high, x.high)], mark="guide")],
    )


def score_charts(versions: Mapping[str, Curves]) -> tuple[Chart, Chart]:
    """Draw the scores of good loans and of defaults, on the same axes.

    Each version has bands of its own width, so the heights are shares per point.
    """
    goods, bads = [], []
    for tone, (label, own) in enumerate(versions.items()):
        goods.append(Series(label, _density(own.scores, "share_of_goods"), tone))
        bads.append(Series(label, _density(own.scores, "share_of_bads"), tone))
    x, y = _score_axes([*goods, *bads])
    return Chart("Scores of good loans", x, y, goods), Chart("Scores of defaults", x, y, bads)


def separation_chart(version: Curves) -> Chart:
    areas = [
        Series("Good loans", _density(version.scores, "share_of_goods"), 0, "area"),
        Series("Defaults", _density(version.scores, "share_of_bads"), "bad", "area"),
    ]
    return Chart("Scores", *_score_axes(areas), areas)


def _density(bands: Sequence[curves.ScoreBand], share: str) -> list[Point]:
    return [((b.low + b.high) / 2, getattr(b, share) / (b.high - b.low)) for b in bands]


def _score_axes(series: Sequence[Series]) -> tuple[Axis, Axis]:
    scores, heights = zip(*(point for line in series for point in line.points), strict=True)
    return Axis.covering("Score", scores), Axis.covering("Share per point", (0, *heights), "%")
