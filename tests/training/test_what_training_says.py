"""A report's figures and sentences describe the model that is stored."""

import re

import numpy as np
import polars as pl
import pytest

from riskplane.models.metrics.ranking import auc
from riskplane.models.training import train
from tests.training.tables import as_table, fitted, is_bad, loans, pd_of, request

GRADES = ["A", "B", "C", "D"]


def why(frame, *algorithms, **options):
    return train(as_table(frame), request(algorithms=list(algorithms), **options))[1].why


def test_one_algorithm_is_not_said_to_have_outlived_others():
    assert why(loans(200), "logistic").startswith("logistic is this job's only model")


def test_a_scorecard_is_not_said_to_rest_on_several_models():
    sentences = why(loans(300), "scorecard", "blend")
    assert sentences.startswith("scorecard did about as well as any")
    assert "the blend combines no two models" in sentences
    assert "several" not in sentences


def test_a_lowest_loss_is_claimed_only_among_the_models_that_could_be_recommended():
    options = {"monotone": {"debt": "increasing"}, "recommend": "any"}
    sentences = why(loans(200), "scorecard", "logistic", "rls_gnhsvm", **options)
    assert "among the models that honour every option" in sentences


@pytest.mark.parametrize(
    ("algorithm", "fixed"),
    [("scorecard", {}), ("gbdt", {"min_data_in_leaf": 18, "n_estimators": 20, "num_leaves": 2})],
)
def test_the_folds_of_a_small_table_split_where_the_stored_model_does(algorithm, fixed):
    debt = np.random.default_rng(0).random(50)
    frame = pl.DataFrame({"debt": debt, "status": np.where(debt > np.median(debt), "bad", "good")})
    candidate = fitted(frame, algorithm, params={algorithm: fixed})
    assert auc(is_bad(frame), pd_of(candidate, frame)) > 0.95
    assert candidate.report.metrics.auc > 0.9


def rated(signal):
    random = np.random.default_rng(0)
    leverage = random.normal(size=300)
    notch = np.digitize(signal * leverage + random.normal(size=300), [-1, 0, 1])
    frame = pl.DataFrame({"leverage": leverage, "status": np.take(GRADES, notch)})
    return frame, fitted(frame, grades=GRADES)


def test_a_rating_models_effects_are_the_slope_of_its_logits_for_each_notch():
    frame, candidate = rated(signal=1.5)
    by_grade = candidate.model.contributions(candidate.model.schema.matrix(frame))[:, :, 0]
    slopes, _ = np.polyfit(np.arange(4), by_grade.T, 1)
    assert candidate.report.importance["leverage"] == pytest.approx(np.abs(slopes).mean())
    assert not candidate.report.warnings


def test_a_rating_model_without_signal_says_so():
    (warning,) = rated(signal=0)[1].report.warnings
    assert "no better than chance" in warning


def test_a_model_that_scores_everyone_alike_says_so():
    status = np.where(np.arange(400) % 4 == 0, "bad", "good")
    frame = pl.DataFrame({"home": np.repeat(["own", "rent"], 200), "status": status})
    candidate = fitted(frame, "scorecard")
    assert np.ptp(pd_of(candidate, frame)) < 1e-9
    assert "gives every applicant the same score" in candidate.report.warnings[0]


def test_an_effects_ranges_are_labelled_with_few_digits():
    points = fitted(loans(), "logistic").report.effects["debt"]
    limits = [limit for point in points for limit in re.findall(r"[\d.]+", point.label)]
    assert limits and all(len(limit.lstrip("0.")) <= 5 for limit in limits)
