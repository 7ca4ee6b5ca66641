"""A validator gets a version's figures again, from its validation rows and the public routes."""

import datetime

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, brier_score_loss, log_loss, roc_auc_score, roc_curve

from tests.support.api import open_api, read_csv
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, RATING, as_csv, loan_rows
from tests.training.tables import QUICK

ROWS = [
    row
    | {
        "opened": str(datetime.date(2020, 1, 1) + datetime.timedelta(number)),
        "customer": f"C{number // 2}",
        "exposure": 100.5 + number % 7 * 40,
        "loans": 1 + number % 3,
        "outcome": None if number % 50 == 0 else row["outcome"],
    }
    for number, row in enumerate(loan_rows(400))
]
FIELDS = ("income", "arrears", "usage", "product", "years")
UNSCORED = ["opened", "customer", "exposure", "loans"]


def scored_validation_rows(engine, options):
    """For each version: its metrics, its downloaded rows, and the answers that they get."""
    options = options | {"exclude": options["exclude"] + UNSCORED, "refit": False}
    with open_api(engine) as api:
        job = finished_job(api, engine, dataset_id=stored_dataset(engine, as_csv(ROWS)), **options)
        assert len(job["versions"]) == len(options["algorithms"])
        for version in job["versions"]:
            number = version["version"]
            listed = read_csv(api.get(f"/models/loans/versions/{number}/validation-rows"))
            rows = [ROWS[int(line["row"]) - 1] for line in listed]
            applicants = [{name: row[name] for name in FIELDS} for row in rows]
            batch = {"model": "loans", "version": number, "applicants": applicants}
            answers = api.post("/score/batch?log=false", json=batch).json()["results"]
            yield version["metrics"], listed, rows, answers


@pytest.mark.parametrize(
    "options",
    [
        {"algorithms": ["scorecard", *QUICK, "blend"], "params": QUICK},
        {
            "algorithms": ["monotone_gbdt"],
            "params": {"monotone_gbdt": QUICK["monotone_gbdt"]},
            "date_column": "opened",
            "group_column": "customer",
        },
        {"algorithms": ["logistic"], "weight_column": "loans", "weights_are": "counts"},
        {
            "algorithms": ["scorecard", "logistic", "blend"],
            "weight_column": "exposure",
            "population_default_rate": 0.04,
        },
    ],
    ids=["every family", "out of time", "counts", "weights and a true rate"],
)
def test_the_stored_version_gives_its_headline_figures(sqlite, options):
    for metrics, listed, rows, answers in scored_validation_rows(sqlite, LABELS | options):
        bad = np.array([row["outcome"] == "bad" for row in rows])
        pd = np.array([answer["probability_of_default"] for answer in answers])
        weight = np.array([float(line["weight"]) for line in listed])
        false_alarms, caught, _ = roc_curve(bad, pd, sample_weight=weight)

        assert [line["defaulted"] == "1" for line in listed] == bad.tolist()
        assert [float(line["probability_of_default"]) for line in listed] == pytest.approx(pd)
        assert (metrics["auc"], metrics["ks"], metrics["brier"]) == pytest.approx(
            (
                roc_auc_score(bad, pd, sample_weight=weight),
                np.abs(caught - false_alarms).max(),
                brier_score_loss(bad, pd, sample_weight=weight),
            ),
            abs=1e-12,
        )


def test_so_does_a_rating_model(sqlite):
    options = {"algorithms": ["logistic", "gbdt", "blend"], "params": {"gbdt": QUICK["gbdt"]}}
    for metrics, listed, rows, answers in scored_validation_rows(sqlite, RATING | options):
        actual = [row["band"] for row in rows]
        chances = [[answer["grade_probabilities"][grade] for grade in "ABC"] for answer in answers]

        assert [line["grade"] for line in listed] == actual
        assert (metrics["accuracy"], metrics["log_loss"]) == pytest.approx(
            (accuracy_score(actual, [one["grade"] for one in answers]), log_loss(actual, chances)),
            abs=1e-12,
        )
