"""What people made of the engine's decisions, and how those loans performed."""

from riskplane.app.monitoring.answers import Reviews, Route
from riskplane.app.monitoring.summary import SCALE, Figures
from riskplane.models.evaluation.results import ratio
from riskplane.models.policy import Decision

ROUTES: dict[str, tuple[Decision, Decision]] = {
    "approved": ("approve", "approve"),
    "referrals_approved": ("refer", "approve"),
    "referrals_declined": ("refer", "decline"),
    "low_side_overrides": ("decline", "approve"),
    "high_side_overrides": ("approve", "decline"),
}
"""From the engine's decision to the final one."""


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
