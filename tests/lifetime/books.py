"""Made-up loans whose true hazards are known, and the slow way to follow one."""

import numpy as np
import polars as pl

LIFETIME = {
    "months_column": "age",
    "term_column": "term",
    "repaid_label": "paid",
    "window_months": 6,
}
OPTIONS = {"target": "status", "bad_label": "lost", "lifetime": LIFETIME}
PREPAYMENT = 0.02


def true_hazard(usage, term):
    return 0.004 * np.exp(2 * usage) * np.where(term == 24, 1.3, 1)


def made_up_loans(count=6_000, seed=0, oldest=40):
    """Each loan has been watched for up to `oldest` months, so many are open and young."""
    random = np.random.default_rng(seed)
    usage, term = random.uniform(size=count).round(2), random.choice([12, 24], count)
    hazard = true_hazard(usage, term)
    end, seen = random.geometric(hazard + PREPAYMENT), random.integers(0, oldest + 1, count)
    is_bad = (end <= term) & (random.uniform(size=count) < hazard / (hazard + PREPAYMENT))
    end = np.minimum(end, term)
    return pl.DataFrame(
        {
            "usage": usage,
            "income": random.integers(20, 90, count),
            "term": term,
            "age": np.minimum(end, seen),
            "status": np.where(end > seen, "running", np.where(is_bad, "lost", "paid")),
        }
    )


def true_default(usage, term, months):
    hazard = true_hazard(usage, term)
    return hazard / (hazard + PREPAYMENT) * (1 - (1 - hazard - PREPAYMENT) ** months)


def aalen_johansen(loans, months):
    """Return the cumulative default and prepayment, by counting month after month."""
    alive, curves = 1.0, [(0.0, 0.0)]
    for month in range(1, months + 1):
        running = loans.filter(pl.col("age") >= month)
        ended = running.filter(pl.col("age") == month)["status"].to_list()
        default, prepayment = ended.count("lost") / len(running), ended.count("paid") / len(running)
        curves.append((curves[-1][0] + alive * default, curves[-1][1] + alive * prepayment))
        alive *= 1 - default - prepayment
    return np.array(curves[1:]).T
