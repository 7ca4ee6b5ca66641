"""Every algorithm of the catalog, on published tables."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from riskplane.models import artifact
from riskplane.models.catalog import CATALOG
from riskplane.models.errors import InputError
from riskplane.models.metrics.ranking import auc
from riskplane.models.report import VersionReport
from riskplane.models.specification import TrainingSpec
from riskplane.models.training import train
from tests.training.tables import as_table, fitted, imported, loans, log_odds_of, pd_of, request

RATINGS = ["AAA", "AA", "A", "BBB", "BB", "B", "CCC", "CC", "C", "D"]
RATING_ALGORITHMS = [key for key, algorithm in CATALOG.items() if algorithm.rates]


@pytest.fixture(scope="module")
def german(data_dir):
    """Each algorithm trained on 700 rows, and the other 300."""
    table = imported(data_dir / "credit" / "german.csv")
    spec = TrainingSpec(target="class", bad_label="bad", algorithms=list(CATALOG))
    candidates, _ = train(replace(table, frame=table.frame[:700]), spec)
    return {one.report.algorithm: one for one in candidates}, table.frame[700:]


@pytest.mark.parametrize("algorithm", CATALOG)
def test_each_algorithm_ranks_and_is_calibrated_on_unseen_german_rows(german, algorithm):
    candidates, unseen = german
    pd, bad = pd_of(candidates[algorithm], unseen), (unseen["class"] == "bad").to_numpy()
    assert auc(bad, pd) >= 0.74
    assert pd.mean() == pytest.approx(bad.mean(), abs=0.05)


@pytest.mark.parametrize("algorithm", CATALOG)
def test_each_algorithm_survives_storage_and_explains_itself(german, algorithm):
    candidates, unseen = german
    candidate = candidates[algorithm]
    stored = artifact.dump(candidate.model, {})
    model = artifact.load(stored, artifact.checksum(stored))
    matrix = model.schema.matrix(unseen)
    explained = model.base + model.contributions(matrix).sum(axis=2)
    assert explained == pytest.approx(log_odds_of(candidate, unseen), abs=1e-8)
    assert VersionReport.model_validate_json(candidate.report.model_dump_json()) == candidate.report
    assert next(iter(candidate.report.importance)) == "checking_status"


def test_the_smallest_table_allowed_trains_with_every_algorithm():
    frame = loans(40).with_columns(
        status=pl.Series(["bad"] * 10 + ["good"] * 30), once=pl.Series([1.0] + [None] * 39)
    )
    candidates, leaderboard = train(as_table(frame), request(algorithms=list(CATALOG), params={}))
    assert all(0.1 < pd_of(one, frame).mean() < 0.4 for one in candidates)
    assert leaderboard.recommended in CATALOG


def graded(rows, seed=0):
    frame = loans(rows, seed)
    strain = frame["debt"] + np.random.default_rng(seed).normal(0, 0.05, rows)
    return frame.with_columns(status=np.array(list("ABCD"))[np.digitize(strain, [0.25, 0.4, 0.6])])


def test_rating_algorithms_give_calibrated_grade_probabilities():
    few_landmarks = {key: {"n_landmarks": 25} for key in RATING_ALGORITHMS if "svm" in key}
    params = few_landmarks | {"gbdt": {"num_leaves": 4, "n_estimators": 30, "eta": 0.2}}
    spec = request(grades=list("ABCD"), algorithms=RATING_ALGORITHMS, params=params)
    candidates, leaderboard = train(as_table(graded(400)), spec)
    unseen = graded(3_000, seed=1)
    actual = np.searchsorted(list("ABCD"), unseen["status"].to_list())
    for candidate in candidates:
        probabilities = softmax(log_odds_of(candidate, unseen), axis=1)
        accuracy = (probabilities.argmax(axis=1) == actual).mean()
        assert accuracy > 0.65
        assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)
        assert np.sum(candidate.report.metrics.confusion) == 400
        assert candidate.report.effects["debt"][-1].log_odds > 0
    assert "within one notch" in leaderboard.why


def test_rare_agency_grades_are_refused_until_they_are_merged(data_dir):
    table = imported(data_dir / "multiclass" / "corporate_rating.csv")
    options = {"target": "Rating", "grades": RATINGS, "algorithms": ["logistic"]}
    with pytest.raises(InputError, match=r"'C' has 2, 'D' has 1.*merge_grades"):
        train(table, TrainingSpec(**options))

    merges = {"AAA": "AA", "CC": "CCC", "C": "CCC", "D": "CCC"}
    spec = TrainingSpec(
        **options, merge_grades=merges, group_column="Symbol", exclude=["Name"]
    ).model_copy(update={"params": {"logistic": {"C": 0.3}}})
    (candidate,), _ = train(table, spec)
    assert candidate.model.grades == ("AA", "A", "BBB", "BB", "B", "CCC")
    assert candidate.report.metrics.within_one_notch > 0.8


@pytest.mark.parametrize("algorithm", ["rls_gnhsvm", "rhmbsvm"])
def test_doubtful_rows_point_at_flipped_labels_by_their_row_in_the_table(algorithm):
    frame = loans(600)
    flipped = np.random.default_rng(0).random(600) < 0.08
    status = np.where((frame["debt"] > 0.4).to_numpy() ^ flipped, "bad", "good").tolist()
    frame = frame.with_columns(status=pl.Series([None] * 7 + status[7:]))
    doubtful = fitted(
        frame, algorithm, params={algorithm: {"n_landmarks": 30}}
    ).report.doubtful_rows
    assert len(doubtful) >= 20
    assert np.mean([flipped[one.row - 1] for one in doubtful[:20]]) >= 0.9
    assert all(one.label == status[one.row - 1] for one in doubtful)
