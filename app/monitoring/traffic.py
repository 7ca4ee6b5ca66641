"""How many were decided, and how."""

from typing import Any

from riskplane.app.monitoring.summary import SCALE, Figures
from riskplane.models.evaluation.results import ratio


def traffic(figures: Figures, has_pd: bool) -> dict[str, Any]:
    count = figures["decisions"]
    decided = count if has_pd else 0  # a rating model only grades
    return {
        "decisions": count,
        "demo_decisions": figures["demo"],
        "approval_rate": ratio(figures["approved"], decided),
        "referral_rate": ratio(figures["referred"], decided),
        "decline_rate": ratio(figures["declined"], decided),
        "mean_score": ratio(figures["score_hundredths"] / 100, count),
        "mean_pd": ratio(figures["pd"] / SCALE, decided),
    }
