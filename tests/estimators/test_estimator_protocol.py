"""What all nine SVMs promise alike."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskplane.models import LSTSVM, MBSVM, MMSVM, NHSVM, RHMBSVM, RLSGNHSVM, RSVMRHHQ, GaussianSVM
from riskplane.models.errors import InputError
from riskplane.models.estimators.search import margins_over_grid
from riskplane.models.numerics import design
from tests.estimators.problems import SVMS, features, overlapping_classes, planes


@parametrize_with_checks(
    [svm(kernel=kind) for svm in SVMS for kind in ("rbf", "linear")] + [RLSGNHSVM(loss="ramp")]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("svm", SVMS)
def test_a_grid_search_over_a_pipeline_finds_that_circles_need_a_kernel(svm):
    X, y = make_circles(200, noise=0.08, factor=0.4, random_state=0)
    labels = np.array(["outer", "inner"])[y]
    pipeline = make_pipeline(StandardScaler(), svm(n_landmarks=25))
    parameter = f"{svm.__name__.lower()}__kernel"
    search = GridSearchCV(pipeline, {parameter: ["linear", "rbf"]}, cv=2).fit(X, labels)
    assert search.best_params_ == {parameter: "rbf"}
    assert search.best_score_ > 0.95


def test_scikit_learn_can_calibrate_an_svm():
    X, y = overlapping_classes(400)
    probability = CalibratedClassifierCV(RLSGNHSVM(), cv=3).fit(X, y).predict_proba(X)[:, 1]
    assert probability.mean() == pytest.approx(y.mean(), abs=0.03)


@pytest.mark.parametrize("kind", ["linear", "rbf"])
@pytest.mark.parametrize("svm", SVMS)
def test_the_expansion_alone_gives_the_margins(svm, kind):
    X, y = overlapping_classes()
    model = svm(kernel=kind, n_landmarks=20).fit(X, y)
    assert_allclose(model.margins(X), features(model, X) @ planes(model).T, atol=1e-9)


@pytest.mark.parametrize("svm", SVMS)
def test_a_table_too_large_to_map_whole_gives_the_same_model(svm, monkeypatch):
    X, y = overlapping_classes(2500)
    stored = svm(n_landmarks=12).fit(X, y)
    monkeypatch.setattr(design, "MAX_STORED_BYTES", 0)
    assert_allclose(svm(n_landmarks=12).fit(X, y).margins(X), stored.margins(X), atol=1e-6)


def test_a_large_tables_kernel_map_is_never_whole_in_memory(monkeypatch):
    X, y = overlapping_classes(40_000)
    monkeypatch.setattr(design, "MAX_STORED_BYTES", 2**20)
    tracemalloc.start()
    model = RLSGNHSVM(n_landmarks=150).fit(X, y)
    model.margins(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(X) * len(model.expansion_.landmarks) * 8 / 2


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (
            RLSGNHSVM(),
            [{"loss": "ramp"}, {"c2": 30, "t": 0.7}, {"c1": 4, "eps": 0, "loss": "ramp"}],
        ),
        (MMSVM(), [{"K": 1}, {"K": 0}, {"K": 1, "C": 10}]),
        (RHMBSVM(), [{"c": 4}, {"eta": 2}]),
        (NHSVM(), [{"c2": 4}, {"c1": 2}]),
    ],
)
def test_a_shared_search_equals_separate_fits(model, settings):
    X, y = overlapping_classes(150)
    new, weight = X[:9] + 0.1, 1 + np.arange(len(y)) % 3
    maps = [{}, {"gamma": 0.5}, {"kernel": "linear"}, {"n_landmarks": 15}]
    settings = [setting | feature_map for setting in settings for feature_map in maps]
    shared = margins_over_grid(model, settings, X, y, new, weight)
    for setting, margins in zip(settings, shared, strict=True):
        alone = clone(model).set_params(**setting).fit(X, y, weight)
        assert_allclose(margins, alone.margins(new), atol=1e-7)


def test_small_tables_are_exact_and_larger_ones_keep_no_row():
    X, y = overlapping_classes(200)
    X[0] = 50  # an outlier, which k-means would give a cluster of its own

    def distances(**parameters):
        return cdist(LSTSVM(**parameters).fit(X, y).expansion_.landmarks, X)

    assert distances(n_landmarks=200).min(axis=0).max() == 0
    for to_rows in (distances(n_landmarks=40), distances(n_landmarks=200, landmarks="centres")):
        assert 20 < len(to_rows) <= 50
        assert to_rows.min() > 0.01


@pytest.mark.filterwarnings("error")
def test_centres_cope_with_few_distinct_rows():
    y = np.arange(1000) % 2
    assert RLSGNHSVM(landmarks="centres").fit(y[:, None], y).score(y[:, None], y) == 1
    assert np.isfinite(RLSGNHSVM().fit(np.ones((1000, 2)), y).decision_function([[1, 1]])).all()


def test_the_seed_alone_decides_the_centres():
    X, y = overlapping_classes(500)
    first, again, other = (MMSVM(random_state=seed).fit(X, y).margins(X) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_kernel_does_not_mind_where_the_origin_is():
    X, y = overlapping_classes()
    moved = RLSGNHSVM().fit(X + 1e8, y).margins(X + 1e8)
    assert_allclose(moved, RLSGNHSVM().fit(X, y).margins(X), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RLSGNHSVM(max_iter=1, t=0.5), "Newton's method reached max_iter=1"),
        (RLSGNHSVM(max_iter=1, loss="ramp"), "ramp iteration reached max_iter=1"),
        (RLSGNHSVM(max_iter=1, solver="qp"), "concave-convex procedure reached max_iter=1"),
        (NHSVM(max_iter=2), "max_iter=2"),
        (GaussianSVM(max_iter=2), "max_iter=2"),
        (MBSVM(max_iter=2), "max_iter=2"),
        (MMSVM(max_iter=1), "Newton's method reached max_iter=1"),
        (MMSVM(max_iter=1, solver="svrg"), "SVRG reached max_iter=1"),
        (RHMBSVM(max_rounds=1), "max_rounds=1"),
        (RSVMRHHQ(max_rounds=1), "max_rounds=1"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_solver_that_reaches_its_cap_says_so(model, message):
    with pytest.warns(ConvergenceWarning, match=message):
        model.fit(*overlapping_classes())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RLSGNHSVM(eps=0.5, t=0.5), "must exceed its eps"),
        (RLSGNHSVM(loss="hinge"), "loss must be 'huber' or 'ramp', not 'hinge'"),
        (RLSGNHSVM(c2=float("nan")), "c2 must be a number above 0"),
        (RLSGNHSVM(c1="1"), "c1 must be a number above 0"),
        (RLSGNHSVM(n_landmarks=10**6), "from 1 to 5,000"),
        (RLSGNHSVM(n_landmarks=2.5), "whole number"),
        (RLSGNHSVM(solver="svrg"), "solver must be 'newton' or 'qp'"),
        (RLSGNHSVM(random_state=-1), "random_state must be"),
        (MMSVM(solver="qp"), "solver must be 'newton' or 'svrg'"),
        (MMSVM(gamma=0), "gamma must be 'scale' or a number above 0"),
        (MBSVM(kernel="poly"), "kernel must be 'linear' or 'rbf'"),
        (MBSVM(eps=0), "eps must be a number above 0"),
        (GaussianSVM(class_weight={1: -1}), "class_weight must be"),
    ],
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*overlapping_classes())


@pytest.mark.parametrize("svm", [svm for svm in SVMS if svm not in (LSTSVM, MMSVM)])
def test_the_qp_route_refuses_a_large_table(svm):
    with pytest.raises(InputError, match="at most 2,000 rows, and there are 2,001"):
        svm(solver="qp").fit(*overlapping_classes(2001))


def test_bad_data_is_named():
    X, y = overlapping_classes()
    with pytest.raises(InputError, match="negative weight"):
        RLSGNHSVM().fit(X, y, sample_weight=y - 0.5)
    with pytest.raises(InputError, match="zero for every row of class 0"):
        RLSGNHSVM().fit(X, y, sample_weight=y)
    with pytest.raises(InputError, match="3 classes: use MBSVM"):
        RLSGNHSVM().fit(*overlapping_classes(classes=3))
    with pytest.raises(InputError, match="Standardise the features"):
        LSTSVM(kernel="linear").fit(np.tile(X, 5) * 1e12, y)


@pytest.mark.slow("process")
def test_importing_the_package_loads_no_estimator():
    probe = "import sys, riskplane.models; print({'sklearn', 'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
