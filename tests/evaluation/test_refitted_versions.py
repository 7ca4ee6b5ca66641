"""Cut-offs and drift describe the stored model, though others scored its validation rows."""

import numpy as np
import polars as pl
import pytest

from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.outputs import DEFAULT
from tests.support.api import open_api
from tests.support.jobs import finished_job, stored_dataset
from tests.support.strategies import change, rule
from tests.training.tables import fitted, loans, log_odds_of


def coarse_fields(rows, seed):
    return loans(rows, seed).select(pl.col("arrears").clip(0, 3), "home", "status")


def many_empty_files(rows, seed):
    empty = {"arrears": 0.0, "debt": 0.0, "income": None, "home": "rent"}
    return loans(rows, seed).with_columns(
        pl.when(pl.int_range(rows) % 4 == 0).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in empty.items()
    )


def better_times(rows, seed):
    """Most of those who would have defaulted in the last months do not."""
    month = pl.int_range(rows) % 10
    is_spared = (month >= 8) & (np.random.default_rng(seed).random(rows) < 0.9)
    status = pl.when(is_spared).then(pl.lit("not bad")).otherwise("status")
    return loans(rows, seed).with_columns(month=month, status=status)


@pytest.mark.parametrize(
    ("table", "algorithm", "options"),
    [
        (coarse_fields, "logistic", {}),
        (many_empty_files, "logistic", {}),
        (loans, "gbdt", {}),
        (better_times, "scorecard", {"date_column": "month"}),
    ],
)
def test_the_score_drifts_only_when_the_applicants_change(table, algorithm, options):
    candidate = fitted(table(1_500, seed=0), algorithm, **options)
    reference = candidate.report.reference

    def drifted(applicants):
        rows, log_odds = (
            candidate.model.schema.matrix(applicants),
            log_odds_of(candidate, applicants),
        )
        return reference.compare(reference.count(rows, log_odds[:, 0])).score.drifted

    fresh = table(2_000, seed=1)
    assert not drifted(fresh)
    assert drifted(fresh.with_columns(pl.col("arrears") + 1))


def latest_answers(api, engine, frame, **strategy):
    """Train out of time, and score the validation rows with the stored version."""
    job = {"target": "status", "bad_label": "bad", "date_column": "month", "promote": True}
    dataset = stored_dataset(engine, frame.write_csv().encode())
    finished_job(api, engine, dataset_id=dataset, algorithms=["scorecard"], **job)
    change(api, decline_above_pd=0.15, **strategy)
    latest = frame.filter(pl.col("month") >= 8).select("arrears", "debt", "income", "home")
    batch = {"model": "loans", "applicants": latest.to_dicts()}
    return api.post("/score/batch?log=false", json=batch).json()["results"]


def test_the_cutoff_table_approves_as_many_as_the_version_does(sqlite):
    with open_api(sqlite) as api:
        answers = latest_answers(api, sqlite, better_times(3_000, seed=0))
        table = api.get("/models/loans/cutoffs").json()

    pd = np.array([answer["probability_of_default"] for answer in answers])
    assert table["warnings"] == []
    for row in table["cutoffs"]:
        assert row["approval_rate"] == pytest.approx(np.mean(pd <= row["max_pd"]), abs=0.002)


@pytest.mark.parametrize("rules", [[], [rule("D1", "debt > 0.6 and model.pd > 0.1")]])
def test_the_fairness_audit_approves_whom_the_version_does(sqlite, rules):
    frame = better_times(3_000, seed=0).with_columns(
        sex=pl.when(pl.col("home") == "rent").then(pl.lit("F")).otherwise(pl.lit("M"))
    )
    with open_api(sqlite) as api:
        answers = latest_answers(api, sqlite, frame, rules=rules)
        [audit] = api.get("/models/loans/versions/1/fairness").json()["columns"]

    approved = np.array([answer["decision"] == "approve" for answer in answers])
    sex = frame.filter(pl.col("month") >= 8)["sex"].to_numpy()
    assert {one["label"]: one["approval_rate"] for one in audit["groups"]} == pytest.approx(
        {label: approved[sex == label].mean() for label in "FM"}
    )


@pytest.mark.parametrize(
    ("weight", "served"), [(None, [30, 10, 40, 20]), ([1, 5, 1, 1], [30, 20, 40, 20])]
)
def test_served_rows_keep_their_held_out_order(weight, served):
    held_out, refitted = np.array([[3.0], [1], [4], [2]]), np.array([[10.0], [20], [30], [40]])
    weight = weight and np.array(weight, float)
    rows = ValidationSet(
        DEFAULT, held_out, np.array([0, 1, 0, 1]), weight, refitted_log_odds=refitted
    )

    stored = ValidationSet.from_bytes(rows.to_bytes(), DEFAULT)

    assert stored.as_served().log_odds[:, 0].tolist() == served


def test_a_tie_is_not_broken_by_the_outcome():
    outcome = np.repeat([0, 1], 500)
    refitted = (outcome + np.linspace(0, 0.5, 1_000))[:, None]
    rows = ValidationSet(DEFAULT, np.zeros((1_000, 1)), outcome, refitted_log_odds=refitted)

    assert rows.as_served().metrics().auc == pytest.approx(0.5, abs=0.06)
