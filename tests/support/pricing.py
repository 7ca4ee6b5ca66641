"""Loans with terms and endings, and the model `loans` with curves."""

from functools import cache

import numpy as np

from tests.support.databases import filled_once
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import as_csv

LIFETIME = {
    "months_column": "months",
    "term_column": "term",
    "repaid_label": "repaid",
    "window_months": 12,
}
JOB = {"target": "status", "bad_label": "default", "lifetime": LIFETIME, "algorithms": ["logistic"]}
APPLICANT = {"usage": 0.2, "amount": 9_000, "int_rate": 0.11, "term": 36}
PRICING = {
    "decline_above_pd": 0.2,
    "values": [
        {"name": "price", "expression": "round(break_even_apr(term, 0.6, 0.05) + 0.02, 4)"},
        {"name": "volume", "expression": "amount"},
    ],
    "terms": [
        {
            "set": {
                "apr": "price",
                "instalment": "round(payment(amount, price, term), 2)",
                "profit": "round(expected_profit(amount, price, term, 0.6, 0.05), 2)",
            }
        }
    ],
}


@cache
def loans_with_terms(count=900):
    """A quarter were last seen at some young age, so that some are still open."""
    random, loans = np.random.default_rng(0), []
    for _ in range(count):
        usage, term = round(random.random(), 2), int(random.choice([36, 60]))
        ends = {
            "default": random.geometric(0.002 + 0.03 * usage**2),
            "repaid": min(random.geometric(0.01), term),
            "open": random.integers(1, 30) if random.random() < 0.25 else 99,
        }
        status = min(ends, key=ends.get)
        loans.append(
            {
                "usage": usage,
                "amount": int(random.integers(10, 200)) * 100,
                "int_rate": round(0.07 + 0.05 * usage + 0.05 * random.random(), 2),
                "term": term,
                "months": int(ends[status]),
                "status": status,
            }
        )
    return loans


@filled_once
def train_with_curves(engine, api):
    """Version 1 is live. It scores neither the term nor the rate."""
    dataset = stored_dataset(engine, as_csv(loans_with_terms()))
    finished_job(api, engine, dataset_id=dataset, **JOB, exclude=["term", "int_rate"], promote=True)
