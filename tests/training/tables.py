"""Small tables, and short ways to train on them and score with the result."""

import numpy as np
import polars as pl
from scipy.special import expit

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.models.parsing.table import Table
from riskplane.models.specification import TrainingSpec
from riskplane.models.training import fit

QUICK = {
    "gbdt": {"n_estimators": 30, "num_leaves": 6, "learning_rate": 0.15},
    "monotone_gbdt": {"n_estimators": 30, "num_leaves": 6, "learning_rate": 0.15},
    "rls_gnhsvm": {"n_landmarks": 30, "gamma": 0.5},
}


def loans(rows=600, seed=0):
    """Risk rises with arrears and debt, and where income is missing."""
    random = np.random.default_rng(seed)
    arrears = random.poisson(0.8, rows).astype(float)
    debt = random.gamma(4, 0.1, rows)
    income = random.lognormal(10, 0.5, rows)
    undeclared = random.random(rows) < 0.15
    home = random.choice(["own", "rent", "other"], rows)
    log_odds = -3.6 + 0.9 * arrears + 3 * debt + 1.8 * undeclared + 0.6 * (home == "rent")
    return pl.DataFrame(
        {
            "arrears": arrears,
            "debt": debt,
            "income": pl.Series(np.where(undeclared, np.nan, income)).fill_nan(None),
            "home": home,
            "status": np.where(random.random(rows) < expit(log_odds), "bad", "not bad"),
        }
    )


def as_table(frame):
    frame = frame.with_columns(pl.selectors.numeric().cast(pl.Float64))
    kinds = {pl.Float64: "number", pl.String: "category", pl.Date: "date"}
    return Table(frame, {name: kinds[type(kind)] for name, kind in frame.schema.items()}, {})


def imported(path):
    return read_table(path, ReadOptions(), Limits()).table


def request(**options):
    """A request about `loans`, with a short search for the slower algorithms."""
    defaults = {"target": "status"} | ({} if "grades" in options else {"bad_label": "bad"})
    quick = {key: QUICK[key] for key in options.get("algorithms", ()) if key in QUICK}
    return TrainingSpec(**defaults | {"params": quick} | options)


def fitted(frame, algorithm="logistic", **options):
    return fit(as_table(frame), request(algorithms=[algorithm], **options), algorithm)


def log_odds_of(candidate, frame):
    return candidate.model.log_odds(candidate.model.schema.matrix(frame))


def pd_of(candidate, frame):
    return expit(log_odds_of(candidate, frame)[:, 0])


def is_bad(frame):
    return (frame["status"] == "bad").to_numpy()
