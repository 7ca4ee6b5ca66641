"""How many were decided, and how."""

from typing import Any

from riskplane.app.monitoring.figures import scores_by_scale
from riskplane.app.monitoring.summary import SCALE, Figures
from riskplane.models.evaluation.results import ratio


def traffic(figures: Figures, has_pd: bool) -> dict[str, Any]:
    count = figures["decisions"]
    decided = count if has_pd else 0  # a rating model only grades
    scores = scores_by_scale(figures)
    return {
        "decisions": count,
        "demo_decisions": figures["demo"],
        "approval_rate": ratio(figures["approved"], decided),
        "referral_rate": ratio(figures["referred"], decided),
        "decline_rate": ratio(figures["declined"], decided),
        "mean_score": scores[0].mean_score if len(scores) == 1 else None,
        "scores": scores,
        "mean_pd": ratio(figures["pd"] / SCALE, decided),
    }
