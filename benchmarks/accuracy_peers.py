"""CatBoost, LightGBM and optbinning at their defaults, on one split of one table.

This file runs in the peers' own environment, so it imports nothing from Riskplane:

    python accuracy_peers.py FOLDER

FOLDER holds train.csv and test.csv (the outcome is the last column) and categories.json. Each
peer's probabilities for the test rows and its CPU seconds are written to peers.json.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression


def catboost(train, outcome, test, categories):
    # CatBoost refuses null in a category.
    named = dict.fromkeys(categories, "(missing)")
    model = CatBoostClassifier(thread_count=1, verbose=False, allow_writing_files=False)
    model.fit(train.fillna(named), outcome, cat_features=categories)
    return model.predict_proba(test.fillna(named))


def lightgbm(train, outcome, test, categories):
    as_category = dict.fromkeys(categories, "category")
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(train.astype(as_category), outcome)
    return model.predict_proba(test.astype(as_category))


def optbinning(train, outcome, test, categories):
    binning = BinningProcess(list(train.columns), categorical_variables=categories)
    model = Scorecard(binning, LogisticRegression(max_iter=1000))
    # Left to itself it scores null as neutral, which would flatter us on tables with gaps.
    model.fit(train, outcome, metric_missing="empirical", metric_special="empirical")
    return model.predict_proba(test)


def main(folder: Path) -> None:
    categories = json.loads((folder / "categories.json").read_text())
    train, test = (
        pd.read_csv(
            folder / name,
            dtype=dict.fromkeys(categories, object),
            keep_default_na=False,
            na_values=[""],
        )
        for name in ("train.csv", "test.csv")
    )
    outcome = np.asarray(train.iloc[:, -1])
    results = {}
    for peer in (catboost, lightgbm, optbinning):
        started = time.process_time()
        probabilities = peer(train.iloc[:, :-1], outcome, test.iloc[:, :-1], categories)
        results[peer.__name__] = {
            "pd": probabilities[:, 1].tolist(),
            "seconds": time.process_time() - started,
        }
    (folder / "peers.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
