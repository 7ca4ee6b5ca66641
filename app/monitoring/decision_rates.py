"""How many applicants got each decision, and what reviewers made of those decisions."""

from typing import Any

from riskplane.app.monitoring.answers import Reviews, Route
from riskplane.app.monitoring.figures import ROUTES, scores_by_scale
from riskplane.app.monitoring.performance import loans_in_totals
from riskplane.app.monitoring.summary import SCALE, Figures
from riskplane.models.metrics.results import ratio


def traffic(figures: Figures) -> dict[str, Any]:
    count = figures["decisions"]
    decided = count if _all_have_a_pd(figures) else 0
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


def group_backtest(figures: Figures, alpha: float) -> dict[str, Any]:
    """Back-test a group of answers, which several versions may have given."""
    loans = loans_in_totals(figures)
    return loans.tested_against_pd(alpha) if _all_have_a_pd(figures) else loans.observed()


def _all_have_a_pd(figures: Figures) -> bool:
    """Only an answer with a PD has a decision, so the decisions tell."""
    return figures["approved"] + figures["referred"] + figures["declined"] == figures["decisions"]


def reviews(figures: Figures) -> Reviews:
    routes = {name: _route(figures, name) for name in ROUTES}
    count = {name: route.decisions for name, route in routes.items()}
    low, high = count["low_side_overrides"], count["high_side_overrides"]
    engine_declines = figures["declined"] - count["referrals_declined"] - high + low
    return Reviews(
        **routes,
        referred=figures["referred"] + count["referrals_approved"] + count["referrals_declined"],
        waiting=figures["referred"],
        override_rate=ratio(low + high, engine_declines + count["approved"] + high),
        low_side_override_rate=ratio(low, engine_declines),
        high_side_override_rate=ratio(high, count["approved"] + high),
    )


def _route(figures: Figures, name: str) -> Route:
    outcomes, defaults = figures[f"{name}.outcomes"], figures[f"{name}.defaults"]
    return Route(
        decisions=figures[f"{name}.decisions"],
        outcomes=outcomes,
        defaults=defaults,
        default_rate=ratio(defaults, outcomes),
        mean_pd=ratio(figures[f"{name}.outcomes_pd"] / SCALE, outcomes),
    )
