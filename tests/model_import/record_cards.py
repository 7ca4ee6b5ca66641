"""Records the points tables in `cards`, and the scores that each tool gives the rows by its own.

Run it once for each tool, in an environment that has it. scorecardpy and toad need pandas 2, and
optbinning is recorded under pandas 2 and under pandas 3, which print categories differently:

    python tests/model_import/record_cards.py optbinning|scorecardpy|toad
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

CARDS = Path(__file__).parent / "cards"
PURPOSES = ["car, new", "car, used", "school", "tv", "owner's shop", "home repair", "holiday"]
FIELDS = ["income", "debt ratio", "late_months", "purpose", "job"]


def generated_rows(count=600):
    random = np.random.default_rng(7)
    rows = pd.DataFrame(
        {
            "income": random.lognormal(10.5, 0.5, count).round(-2),
            "debt ratio": random.uniform(5, 60, count).round(1),
            "late_months": np.where(random.random(count) < 0.1, -9, random.poisson(1.5, count)),
            "purpose": random.choice(PURPOSES, count),
            "job": random.choice(["Office", "Sales", "Self", "Manager"], count),
        }
    )
    risk = -1.5 - np.log(rows["income"] / 36_000) + (rows["debt ratio"] - 30) / 25
    risk += 0.4 * rows["late_months"].replace(-9, 4) + 0.8 * (rows["job"] == "Self")
    risk += rows["purpose"].map(dict(zip(PURPOSES, [-1, -1, 0, 0, 1, 1, 1], strict=True)))
    rows["bad"] = (risk + random.logistic(size=count) > 0.5).astype(int)
    rows.loc[random.random(count) < 0.15 * (1 + rows["bad"]), "debt ratio"] = np.nan
    rows.loc[random.random(count) < 0.08, "job"] = np.nan
    return rows


def optbinning(rows):
    from optbinning import BinningProcess, Scorecard

    binning = BinningProcess(
        FIELDS, max_n_bins=4, binning_fit_params={"late_months": {"special_codes": [-9]}}
    )
    card = Scorecard(
        binning,
        LogisticRegression(),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 25, "odds": 30, "scorecard_points": 650},
    )
    card.fit(rows[FIELDS], rows["bad"], metric_special="empirical", metric_missing="empirical")
    name = f"optbinning-pandas{pd.__version__[0]}"
    card.table().to_csv(CARDS / f"{name}.csv")
    return name, card.score(rows[FIELDS]), card.predict_proba(rows[FIELDS])[:, 1]


def scorecardpy(rows):
    import scorecardpy as sc

    bins = sc.woebin(rows, y="bad", special_values={"late_months": [-9]}, no_cores=1)
    evidence = sc.woebin_ply(rows, bins, no_cores=1).drop(columns="bad")
    model = LogisticRegression().fit(evidence, rows["bad"])
    card = sc.scorecard(bins, model, evidence.columns)
    pd.concat(card.values()).to_csv(CARDS / "scorecardpy.csv", index=False)
    return "scorecardpy", sc.scorecard_ply(rows, card)["score"], model.predict_proba(evidence)[:, 1]


def toad(rows):
    import toad

    combiner = toad.transform.Combiner()
    combiner.fit(rows, y="bad", method="chi", n_bins=4, empty_separate=True)
    transformer = toad.transform.WOETransformer()
    evidence = transformer.fit_transform(combiner.transform(rows[FIELDS]), rows["bad"])
    card = toad.ScoreCard(combiner=combiner, transer=transformer).fit(evidence, rows["bad"])
    card.export(to_frame=True).to_csv(CARDS / "toad.csv", index=False)
    return "toad", card.predict(rows[FIELDS]), card.predict_proba(rows[FIELDS])[:, 1]


if __name__ == "__main__":
    generated_rows().to_csv(CARDS / "rows.csv", index=False)
    tools = {tool.__name__: tool for tool in (optbinning, scorecardpy, toad)}
    name, score, pd_of_row = tools[sys.argv[1]](generated_rows())
    answers = pd.DataFrame({"score": np.asarray(score), "pd": pd_of_row})
    answers.to_csv(CARDS / f"{name}-answers.csv", index=False, float_format="%.8g")
