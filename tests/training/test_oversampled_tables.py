"""Rows that SMOTE made up must be neither learned from nor validated on."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import ADASYN, SMOTE

from riskplane.models.analysis.columns import analyse
from riskplane.models.sampling.interpolated import interpolated_rows
from riskplane.models.training.problem import prepare
from tests.training.tables import as_table, fitted, imported, request

REAL = 2_000
TARGETS = {"taiwan.csv": "default_payment_next_month", "hmeq.csv": "BAD"}


def noise(scale=None):
    """One loan in twelve defaults, whatever its fields. With a scale, they are whole numbers."""
    random = np.random.default_rng(0)
    cells = random.normal(0, 1, (REAL, 8))
    cells = (cells * scale).astype(int) if scale else cells
    return pd.DataFrame(cells).add_prefix("x"), random.random(REAL) < 1 / 12


def padded(cells, is_bad, oversampler=SMOTE):
    cells, is_bad = oversampler(random_state=0).fit_resample(cells, is_bad)
    frame = pl.DataFrame({name: cells[name].to_numpy() for name in cells})
    return frame.with_columns(status=np.where(is_bad, "bad", "good")).with_row_index("loan_id")


def test_made_up_defaults_give_neither_skill_nor_a_higher_pd():
    trees = {"n_estimators": 60, "num_leaves": 31, "learning_rate": 0.2, "pairs": 0}
    candidate = fitted(padded(*noise()), "gbdt", params={"gbdt": trees})
    assert candidate.report.metrics.auc < 0.58
    assert candidate.report.metrics.brier == pytest.approx(11 / 144, abs=0.01)


@pytest.mark.parametrize("oversampler", [SMOTE, ADASYN])
@pytest.mark.parametrize("scale", [None, 1_000])
def test_the_real_rows_stay_and_the_job_says_what_it_left_out(oversampler, scale):
    frame = padded(*noise(scale), oversampler)
    problem = prepare(as_table(frame), request())
    kept = problem.rows.positions
    assert (kept < REAL).sum() >= REAL - 3  # cut to whole numbers, a child can equal its parent
    assert (kept >= REAL).sum() < 0.01 * (len(frame) - REAL)
    said = f"{len(frame) - len(kept):,} rows were left out"
    assert any(said in one and "SMOTE" in one for one in problem.warnings)


def test_the_months_of_a_loan_line_up_but_are_real():
    random = np.random.default_rng(0)
    start, change = random.normal(0, 1, (2, 300, 1, 6))
    months = (start + 0.02 * change * np.arange(6)[:, None]).reshape(-1, 6)
    status = np.where(random.random(300) < 0.3, "bad", "good").repeat(6)
    frame = pl.DataFrame(months).with_columns(status=status)
    assert len(prepare(as_table(frame), request()).sample) == len(frame)


def test_formulas_of_the_amount_line_up_but_are_real():
    """Only the good loans have the last two columns, so they are no control for the bad."""
    random = np.random.default_rng(0)
    amount, is_bad = random.uniform(1_000, 30_000, (REAL, 1)), random.random(REAL) < 0.2
    savings = random.lognormal(7, 1, (REAL, 2)) * ~is_bad[:, None]
    numbers = np.hstack([amount * [1, 0.03, 0.0321, 1.2], savings]).round(2)
    assert not interpolated_rows(numbers, is_bad.astype(int)).any()


def test_a_huge_number_hides_nothing():
    frame = padded(*noise())
    numbers, is_bad = frame.select("^x.*$").to_numpy(), (frame["status"] == "bad").to_numpy()
    numbers = np.column_stack([numbers, np.arange(len(frame)) * 1e200])
    assert interpolated_rows(numbers, is_bad.astype(int))[REAL:].mean() > 0.99


def test_a_protected_column_is_analysed_on_the_real_rows_too():
    frame = padded(*noise())
    frame = frame.with_columns(sex=np.resize(["F", "M"], len(frame)))
    analysis = analyse(as_table(frame), request())
    assert analysis.rows == pytest.approx(REAL, rel=0.02)
    assert "sex" in [column.name for column in analysis.columns]


def test_rows_with_stated_weights_are_all_kept():
    frame = padded(*noise()).with_columns(weight=pl.when(status="bad").then(0.09).otherwise(1))
    assert len(prepare(as_table(frame), request(weight_column="weight")).sample) == len(frame)


@pytest.mark.parametrize("fields", [4, 5, 7])
@pytest.mark.parametrize("name", TARGETS)
def test_no_real_loan_is_taken_for_made_up(data_dir, name, fields):
    """Among a few coarse fields, many real rows lie between two others."""
    frame = imported(data_dir / "credit" / name).frame.head(6_000)
    numbers = frame.drop(TARGETS[name]).select(pl.selectors.numeric()).fill_null(0).to_numpy()
    outcome, random = frame[TARGETS[name]].to_numpy(), np.random.default_rng(0)
    for _ in range(5):
        assert not interpolated_rows(random.permutation(numbers, axis=1)[:, :fields], outcome).any()
