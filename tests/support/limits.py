"""Loans whose ratio of debts to pay is exactly at a limit of 43%, or a cent from it."""

from decimal import Decimal

import numpy as np

LABELS = {"target": "bad", "bad_label": 1}
AT_THE_LIMIT = {"rent": 599.50, "debts": 583.86, "pay": 2752}
DERIVED = {"ratio": "(rent + debts) / pay", "over": "(rent + debts) / pay > 0.43"}


def rows_around_the_limit(count=600):
    random, rows = np.random.default_rng(0), []
    for _ in range(count):
        pay, beyond = int(random.integers(1_000, 9_000)), int(random.choice([-1, 0, 0, 1]))
        rent = Decimal(int(random.integers(10_000, 40_000))) / 100
        debts = Decimal(43 * pay + beyond) / 100 - rent
        bad = int(random.random() < (0.5 if beyond > 0 else 0.15))
        rows.append({"rent": float(rent), "debts": float(debts), "pay": pay, "bad": bad})
    return rows
