"""lifelines' estimates for `benchmarks.lifetime`. It runs in an environment that has lifelines."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import AalenJohansenFitter, CoxPHFitter

DEFAULTED, PREPAID, MONTHS = 1, 2, 60


def design(train: pd.DataFrame, test: pd.DataFrame) -> list[pd.DataFrame]:
    """Clip and standardise the numbers, mark the blanks, and give each common category a column."""
    both = pd.concat([train, test]).drop(columns=["age", "cause", "term"])
    numbers, learned = both.select_dtypes("number"), slice(0, len(train))
    numbers = numbers.clip(*numbers[learned].quantile([0.01, 0.99]).to_numpy(), axis=1)
    words = pd.get_dummies(both.select_dtypes(exclude="number"), dtype=float)
    filled = numbers.fillna(numbers[learned].median())
    matrix = pd.concat([filled, numbers.isna().add_suffix("_blank"), words], axis=1).astype(float)
    matrix = matrix.loc[:, matrix[learned].std() > 0.05]
    matrix = (matrix - matrix[learned].mean()) / matrix[learned].std()
    return [matrix[learned], matrix[len(train) :]]


def cox_curves(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """One model for each cause, with a baseline for each term."""
    learned, new = design(train, test)
    hazards = []
    for cause in (DEFAULTED, PREPAID):
        loans = learned.assign(age=train["age"], term=train["term"], ended=train["cause"] == cause)
        model = CoxPHFitter(penalizer=0.001).fit(loans, "age", "ended", strata=["term"])
        base = model.baseline_hazard_.reindex(range(1, MONTHS + 1)).fillna(0)
        risk = model.predict_partial_hazard(new.assign(term=test["term"])).reindex(new.index)
        hazards.append(base[test["term"]].to_numpy().T * risk.to_numpy()[:, None])
    default, prepayment = (np.minimum(one, 0.5) for one in hazards)
    alive = np.cumprod(1 - default - prepayment, axis=1)
    return np.cumsum(np.column_stack([np.ones(len(new)), alive[:, :-1]]) * default, axis=1)


def aalen_johansen(loans: pd.DataFrame) -> np.ndarray:
    """lifelines parts ties at random, so these are parted first: ends come before censoring."""
    ages = loans["age"] + 0.5 * (loans["cause"] == 0)
    curves = []
    for cause in (DEFAULTED, PREPAID):
        own = ages - 0.25 * (loans["cause"] == cause)
        fitted = AalenJohansenFitter(calculate_variance=False).fit(own, loans["cause"], cause)
        curves.append(fitted.cumulative_density_.iloc[:, 0].asof(np.arange(1.0, 36)).to_numpy())
    return np.array(curves)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    train, test, young = (
        pd.read_csv(folder / f"{name}.csv") for name in ("train", "test", "young")
    )
    test.index += len(train)
    np.savez(folder / "peer.npz", cox=cox_curves(train, test), no_fields=aalen_johansen(young))
