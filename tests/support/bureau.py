"""A made-up table with a credit bureau's codes: -9 for no file, and -7 for never in arrears."""

from functools import cache

import numpy as np

from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.support.loans import as_csv, table_of

OPTIONS = {"target": "bad", "bad_label": 1, "special_codes": {"*": [-9], "months_since": [-7]}}
GOOD = {"score": 800, "arrears": 0, "months_since": -7, "home": "own"}


def bureau_rows(count=1_500, seed=0):
    random = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        score, arrears = int(random.integers(443, 849)), int(random.poisson(0.8))
        months = int(random.integers(0, 60)) if random.random() < 0.6 else -7
        home = str(random.choice(["own", "rent"]))
        log_odds = -2.5 + (650 - score) / 100 + 0.7 * arrears + (home == "rent")
        log_odds += 0 if months == -7 else 2 - months / 40
        row = {"score": score, "arrears": arrears, "months_since": months, "home": home}
        if (chance := random.random()) < 0.2:
            row |= {"score": None} if chance < 0.1 else {"score": -9, "months_since": -9}
            log_odds = 1.5
        rows.append(row | {"bad": int(log_odds + random.logistic() > 0)})
    return rows


def fit_bureau(rows, algorithm="scorecard", **options):
    spec = TrainingSpec(**OPTIONS | options, algorithms=[algorithm])
    return training.fit(table_of(as_csv(rows)), spec, algorithm)


@cache
def bureau_candidate(algorithm="scorecard"):
    return fit_bureau(bureau_rows(), algorithm)
