"""A strategy for the model `loans`, and applicants who have its inputs."""

import datetime

import numpy as np

from tests.support.loans import SAFE, loan_rows

POLICY = "/models/loans/policy"
INPUTS = {"dealer": "D1", "rent": 900, "born": "1980-05-17"}
GOOD = SAFE | INPUTS


def rule(code, when, decision="decline"):
    return {"code": code, "when": when, "decision": decision, "text": f"Because of {code}"}


STRATEGY = {
    "approve_max_pd": 0.15,
    "decline_above_pd": 0.4,
    "inputs": {"dealer": "category", "rent": "number", "born": "date"},
    "values": [
        {"name": "rti", "expression": "12 * rent / income"},
        {"name": "age", "expression": "years_between(born, today)"},
    ],
    "rules": [
        rule("K1", "rti > 0.5"),
        rule("K2", "age < 18"),
        rule("R1", "dealer in ('D8', 'D9')", "refer"),
    ],
    "segments": [
        {
            "name": "Cards",
            "when": "product = 'A11'",
            "approve_max_pd": 0.05,
            "decline_above_pd": 0.2,
        }
    ],
    "terms": [
        {"when": "model.pd < 0.05", "set": {"apr": "0.079", "limit": "least(income / 2, 25000)"}},
        {"set": {"apr": "0.129", "limit": "round(income / 7, -2)"}},
    ],
}


def change(api, **settings):
    response = api.patch(POLICY, json=settings)
    assert response.status_code == 200, response.text
    return response.json()


def rows_with_inputs(count, seed=3):
    """Some lack a rent, and some are under age."""
    random, today = np.random.default_rng(seed), datetime.date.today()
    return [
        row
        | {
            "dealer": f"D{random.integers(10)}",
            "rent": None if random.random() < 0.05 else int(random.integers(200, 2_000)),
            "born": str(today - datetime.timedelta(days=int(random.integers(5_500, 25_000)))),
        }
        for row in loan_rows(count, seed)
    ]
