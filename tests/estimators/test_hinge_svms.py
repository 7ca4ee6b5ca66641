import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from qpsolvers import solve_qp
from scipy.linalg import block_diag
from sklearn.datasets import load_wine
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC, LinearSVC

from riskplane.models import MBSVM, NHSVM, RHMBSVM, RSVMRHHQ, GaussianSVM
from tests.estimators.problems import (
    features,
    flip,
    kernel,
    never_rises,
    overlapping_classes,
    planes,
)

LINE = np.array([-3, -2, -1.5, -1, -0.5, 0.5, 0, 2])[:, None]
LINE_LABELS = np.array([0] * 6 + [1] * 2)


def birth_problem(model, X, y, label):
    """M = B'B + eps I, and the class's own rows P."""
    Z = features(model, X)
    return Z[y != label].T @ Z[y != label] + model.eps * np.eye(Z.shape[1]), Z[y == label]


@pytest.mark.parametrize("solver", ["newton", "qp"])
def test_known_minority_planes_on_a_line(solver):
    common = {"kernel": "linear", "c": 1, "eps": 0.01, "solver": solver}
    plain = MBSVM(**common).fit(LINE, LINE_LABELS)
    robust = RHMBSVM(**common, eta=1, weight_tol=1e-7).fit(LINE, LINE_LABELS)
    assert_allclose(planes(plain)[1], [0.2475, 0.5051], atol=1e-3)
    assert_allclose(planes(robust)[1], [0.2485, 0.5030], atol=1e-3)
    assert robust.objective_paths_[1][-1] == pytest.approx(0.9599, abs=1e-3)


@pytest.mark.parametrize("solver", ["newton", "qp"])
@pytest.mark.parametrize("kind", ["linear", "rbf"])
def test_mbsvm_reaches_the_optimum_of_the_primal_qp_and_of_liblinear(kind, solver):
    X, y = overlapping_classes(60, classes=3)
    model = MBSVM(kernel=kind, c=2, solver=solver).fit(X, y)
    for label, (objective,) in enumerate(model.objective_paths_):
        M, P = birth_problem(model, X, y, label)
        rows, width = P.shape

        # The variables are t and a slack for each row: slack >= 1 - P t, slack >= 0.
        hessian = block_diag(M, np.zeros((rows, rows)))
        linear = np.append(np.zeros(width), np.full(rows, 2.0))
        G = -np.block([[P, np.eye(rows)], [0 * P, np.eye(rows)]])
        x = solve_qp(hessian, linear, G, np.repeat([-1.0, 0.0], rows), solver="piqp")
        assert objective == pytest.approx(x @ hessian @ x / 2 + linear @ x, rel=1e-6)

        # liblinear needs two labels. Negating a row and its label changes nothing.
        whitened, signs = P @ np.linalg.inv(np.linalg.cholesky(M)).T, (-1) ** np.arange(rows)
        peer = LinearSVC(C=2, loss="hinge", fit_intercept=False, max_iter=10**5, random_state=0)
        (v,) = peer.fit(signs[:, None] * whitened, signs).coef_
        reached = v @ v / 2 + 2 * np.maximum(0, 1 - whitened @ v).sum()
        assert objective == pytest.approx(reached, rel=1e-3)


@pytest.mark.parametrize("solver", ["newton", "qp"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 5}])
@pytest.mark.parametrize("kind", ["linear", "rbf"])
def test_the_exact_svm_equals_libsvm(kind, class_weight, solver):
    X, y = overlapping_classes()
    new, _ = overlapping_classes(seed=1)
    common = {"kernel": kind, "gamma": 0.3, "C": 3, "class_weight": class_weight, "tol": 1e-9}
    ours = GaussianSVM(**common, solver=solver).fit(X, y).decision_function(new)
    assert_allclose(ours, SVC(**common).fit(X, y).decision_function(new), atol=1e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 5}])
def test_rsvm_rhhq_weights_the_classes_as_libsvm_does(class_weight):
    X, y = overlapping_classes()
    common = {"gamma": 0.3, "class_weight": class_weight, "tol": 1e-9}
    ours = RSVMRHHQ(**common, c=3, eta=0).fit(X, y).decision_function(X)
    assert_allclose(ours, SVC(**common, C=3).fit(X, y).decision_function(X), atol=1e-4)


@settings(max_examples=60)
@given(
    model=st.sampled_from([(GaussianSVM, "C"), (MBSVM, "c"), (NHSVM, "c2")]),
    kind=st.sampled_from(["linear", "rbf"]),
    log_cost=st.integers(-8, 8),
    decimals=st.integers(-1, 2),
    seed=st.integers(0, 1000),
)
@pytest.mark.filterwarnings("error")
def test_newton_reaches_the_dual_qps_optimum_even_with_tied_rows(
    model, kind, log_cost, decimals, seed
):
    X, y = overlapping_classes(50, seed=seed)
    estimator, cost = model
    fits = [
        estimator(kernel=kind, solver=solver, **{cost: 2.0**log_cost}).fit(X.round(decimals), y)
        for solver in ("newton", "qp")
    ]
    assert fits[0].objective_ == pytest.approx(fits[1].objective_, rel=2e-6, abs=1e-6)


@pytest.mark.parametrize("estimator", [RHMBSVM, RSVMRHHQ])
@pytest.mark.parametrize("kind", ["linear", "rbf"])
def test_half_quadratic_rounds_never_raise_the_objective_and_match_the_qp(estimator, kind):
    X, y = overlapping_classes(60, classes=3)
    fast = estimator(kernel=kind, eta=2, tol=1e-9).fit(X, y)
    assert all(never_rises(path, slack=1e-8) for path in fast.objective_paths_)
    assert any(path[-1] < 0.99 * path[0] for path in fast.objective_paths_)
    reference = estimator(kernel=kind, eta=2, solver="qp").fit(X, y)
    assert_allclose(fast.margins(X), reference.margins(X), atol=1e-3)


@pytest.mark.parametrize("eta", [0, 1e-6])
def test_a_vanishing_eta_gives_the_plain_hinge(eta):
    X, y = overlapping_classes(classes=3)
    robust, plain = RHMBSVM(eta=eta, tol=1e-9).fit(X, y), MBSVM(tol=1e-9).fit(X, y)
    assert_allclose(robust.margins(X), plain.margins(X), atol=1e-4)
    one_against_rest = [SVC(gamma=0.2, tol=1e-9).fit(X, y == k) for k in range(3)]
    assert_allclose(
        RSVMRHHQ(eta=eta, gamma=0.2, tol=1e-9).fit(X, y).margins(X).T,
        [svm.decision_function(X) for svm in one_against_rest],
        atol=1e-4,
    )


def test_rsvm_rhhq_ends_at_an_svm_weighted_by_its_own_hinges():
    X, y = overlapping_classes()
    scores = RSVMRHHQ(gamma=0.2, c=2, eta=1.5, weight_tol=1e-5, tol=1e-10).fit(X, y).margins(X)
    hinges = np.maximum(0, 1 - (2 * y - 1) * scores[:, 0])
    cost = 2 * 1.5 / (1 - np.exp(-1.5)) * np.exp(-1.5 * hinges)
    expected = SVC(gamma=0.2, tol=1e-9).fit(X, y, cost).decision_function(X)
    assert_allclose(scores[:, 0], expected, atol=1e-3)


def test_flipped_labels_get_lower_weights():
    X, y = load_wine(return_X_y=True)
    X, (noisy, flipped) = minmax_scale(X), flip(y, 0.15)
    model = RHMBSVM(kernel="linear", c=2, eta=2, eps=0.01).fit(X, noisy)
    weights = np.exp(-2 * np.maximum(0, 1 - model.margins(X)[np.arange(len(y)), noisy]))
    assert weights[flipped].mean() < 0.5
    assert weights[~flipped].mean() > 0.9
    assert (np.diff(model.discount_[np.argsort(weights)]) <= 1e-9).all()
    assert model.discount_[flipped].mean() > 5 * model.discount_[~flipped].mean()


def test_mbsvm_predicts_the_farthest_plane():
    X, y = overlapping_classes(classes=3)
    model = MBSVM(gamma=0.2).fit(X, y)
    gram = kernel(model.expansion_.landmarks, model.expansion_.landmarks, 0.2)
    distances = np.column_stack(
        [abs(features(model, X) @ t) / np.sqrt(t[:-1] @ gram @ t[:-1]) for t in planes(model)]
    )
    assert_allclose(model.decision_function(X), distances)
    assert_array_equal(model.predict(X), distances.argmax(axis=1))


def test_the_ridge_copes_with_one_hot_columns_and_a_class_of_one_row():
    y = np.array([0] * 5 + [1] * 5 + [2])
    assert_array_equal(MBSVM(kernel="linear").fit(np.eye(3)[y], y).predict(np.eye(3)), [0, 1, 2])
