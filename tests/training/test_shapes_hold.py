"""No applicant's PD moves against a published shape of the recommended model.

The sweep here reads only the published JSON, and shares no code with the audit.
"""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from riskplane.models.training import train
from tests.training.tables import as_table, fitted, imported, log_odds_of, request

GUARANTEED = ["scorecard", "monotone_gbdt"]
APPLICANTS = 40


def awkward(seed, rows=2_600):
    """Every field has a pocket or an interaction that tempts a model to leave its shape."""
    random = np.random.default_rng(seed)
    age, usage, debt, noise = random.uniform(0, 1, (4, rows))
    months = random.integers(0, 60, rows).astype(float)
    months[random.random(rows) < 0.1] = -9
    income = random.lognormal(10, 0.5, rows)
    undeclared = random.random(rows) < 0.15
    dealer, product = random.integers(0, 40, rows), random.integers(1, 9, rows)
    home = random.choice(["own", "rent", "other"], rows)
    log_odds = (
        8 * (age - random.uniform(0.45, 0.55)) ** 2
        - 8 * (usage - random.uniform(0.45, 0.55)) ** 2
        + np.where(home == "own", -1.5, 3) * (debt - 0.5)
        - 1.5 * (abs(debt - 0.7) < 0.05)
        + np.where(months == -9, -1, -months / 40)
        + np.where(undeclared, 1, 10 - np.log(income))
        + random.normal(0, 0.6, 40)[dealer]
        + np.array([0, 1, -1, 1, -1, 0.5, -1, 1, -0.5])[product]
        + 0.5 * (home == "rent")
    )
    return pl.DataFrame(
        {
            "tenure": age,
            "usage": usage,
            "debt": debt,
            "noise": noise,
            "months": months,
            "income": pl.Series(np.where(undeclared, np.nan, income)).fill_nan(None),
            "dealer": [f"D{number}" for number in dealer],
            "product": product.astype(float),
            "home": home,
            "status": np.where(random.random(rows) < expit(log_odds), "bad", "good"),
        }
    )


def walks(shape, field, column):
    """Lists of values along which PD may not fall."""
    if shape["shape"] == "ordered":
        return [shape["order"]]
    if field.kind == "category":
        values = list(field.categories)
    else:
        held = np.setdiff1d(column.drop_nulls().to_numpy(), field.special_codes)
        values = np.append(held[:: len(held) // 40 + 1], np.linspace(held[0], held[-1], 20))
        values = np.append(values, [held[0] - 0.5, 2 * abs(held[-1]) + 1, shape["turn"] or 0])
        values = np.setdiff1d(values, field.special_codes).tolist()
    if shape["shape"] in ("peak", "valley"):
        left = [value for value in values if value <= shape["turn"]]
        right = [value for value in values if value >= shape["turn"]]
        return [left, right[::-1]] if shape["shape"] == "peak" else [left[::-1], right]
    both = [values, values[::-1]]
    return {"increasing": both[:1], "decreasing": both[1:], "unused": both}[shape["shape"]]


def steps_against(candidate, frame):
    """The fields in which some sampled applicant's PD takes a step against the shape."""
    shapes = candidate.report.model_dump(mode="json")["shapes"]
    applicants, broken = frame.sample(APPLICANTS, seed=0), set()
    for field in candidate.model.schema.fields:
        if shapes[field.name]["shape"] == "free":
            continue
        for walk in walks(shapes[field.name], field, frame[field.name]):
            tried = applicants.drop(field.name).join(
                pl.DataFrame({field.name: walk}), how="cross", maintain_order="left_right"
            )
            log_odds = log_odds_of(candidate, tried).reshape(APPLICANTS, len(walk))
            if (np.diff(log_odds) < -1e-9).any():
                broken.add(field.name)
    return broken


def checked(table, **options):
    """The recommended version, once every guaranteed one has been swept."""
    candidates, leaderboard = train(table, request(algorithms=GUARANTEED, params={}, **options))
    assert list(leaderboard.guaranteed) == GUARANTEED
    for candidate in candidates:
        assert steps_against(candidate, table.frame) == set(), candidate.report.algorithm
        assert candidate.report.shape_audit.broken == []
    return next(one for one in candidates if one.report.algorithm == leaderboard.recommended)


@pytest.mark.parametrize("seed", range(2))
def test_shapes_that_come_from_the_data_hold(seed):
    report = checked(as_table(awkward(seed)), special_codes={"months": [-9]}).report

    assert report.monotone and report.metrics.auc > 0.7
    found = {name: shape.shape for name, shape in report.shapes.items()}
    assert (found["tenure"], found["usage"]) == ("valley", "peak")
    assert found["product"] == found["dealer"] == "ordered"


def test_stated_shapes_hold_even_against_the_data():
    stated = {"income": "increasing", "tenure": "peak", "noise": "valley", "usage": "free"}
    order = ["rent", "other", "own"]

    report = checked(as_table(awkward(2)), monotone=stated | {"home": order}).report

    assert {name: report.shapes[name].shape for name in stated} == stated
    assert list(report.shapes["home"].order) == order
    assert not report.monotone


def test_the_sweep_and_the_audit_both_catch_free_trees():
    frame = awkward(0)
    candidate = fitted(frame, "gbdt")

    audit = candidate.report.shape_audit
    assert "debt" in steps_against(candidate, frame) & set(audit.broken)
    assert audit.sentence in candidate.report.warnings


def some_of(path, rows=2_600):
    table = imported(path)
    return as_table(table.frame.sample(min(rows, table.frame.height), seed=0))


@pytest.mark.parametrize(
    ("name", "target", "bad_label"),
    [("heloc", "RiskPerformance", "Bad"), ("german", "class", "bad")],
)
def test_shapes_hold_on_real_tables(data_dir, name, target, bad_label):
    table = some_of(data_dir / "credit" / f"{name}.csv")

    assert checked(table, target=target, bad_label=bad_label).report.metrics.auc > 0.7


def test_clearing_a_bankruptcy_or_earning_more_lowers_no_score(data_dir):
    table = imported(data_dir / "credit" / "auto_accepts.csv")
    candidate = checked(table, target="bad", bad_label=1, exclude=["app_id", "weight"])
    frame = table.frame
    clean = frame["bankruptcy"].drop_nulls().mode()[0]
    bankrupts = frame.filter(pl.col("bankruptcy") != clean)

    def worsened(rows, **change):
        after = log_odds_of(candidate, rows.with_columns(**change))
        return (after > log_odds_of(candidate, rows) + 1e-9).sum()

    assert bankrupts.height > 400
    assert worsened(bankrupts, bankruptcy=pl.lit(clean)) == 0
    for factor in (1.2, 2, 10):
        assert worsened(frame, tot_income=pl.col("tot_income") * factor) == 0
