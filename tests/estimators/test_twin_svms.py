import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

from riskplane.models import LSGNHSVM, LSTSVM, NHSVM, RLSGNHSVM
from riskplane.models.numerics.losses import huber_loss, ramp_loss
from tests.estimators.problems import (
    features,
    flip,
    kernel,
    never_rises,
    overlapping_classes,
    planes,
)

LINE = np.array([-3, -2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 3, -2.5])[:, None]
LINE_LABELS = np.array([-1] * 5 + [1] * 6)


def row_losses(model, residuals, signs):
    if isinstance(model, LSGNHSVM):
        return residuals**2
    if isinstance(model, NHSVM):
        return 2 * np.maximum(0, -signs * residuals)
    beyond_eps, beyond_t = (np.maximum(abs(residuals) - s, 0) ** 2 for s in (model.eps, model.t))
    if model.loss == "huber":
        return beyond_eps - beyond_t
    return np.minimum(beyond_eps, (model.t - model.eps) ** 2)


def two_plane_objective(both, model, Z, y, weight):
    """J in both planes, as the paper has it, with none of the solver's algebra."""
    wp, wn = both.reshape(2, -1)
    signs = np.where(y == 1, 1, -1)
    to_own_plane = np.where(y == 1, Z @ wp, Z @ wn)
    losses = row_losses(model, Z @ (wp + wn) - signs, signs)
    return (wp @ wp + wn @ wn + weight @ (model.c1 * to_own_plane**2 + model.c2 * losses)) / 2


@pytest.mark.parametrize("solver", ["newton", "qp"])
@pytest.mark.parametrize(
    ("model", "wp", "wn", "objective"),
    [
        (LSGNHSVM(), (0.1346, 0.0019), (0.2173, 0.1673), 12.1602),
        (RLSGNHSVM(loss="huber", eps=0.1, t=0.8), (0.1728, -0.0556), (0.2422, 0.1332), 7.7204),
        (RLSGNHSVM(loss="ramp", eps=0.1, t=0.8), (0.1930, -0.0621), (0.2706, 0.1489), 4.1400),
    ],
)
def test_known_solutions_on_a_line_with_one_outlier(model, wp, wn, objective, solver):
    model.set_params(kernel="linear", c1=0.1, c2=4, solver=solver).fit(LINE, LINE_LABELS)
    assert_allclose(planes(model), [wp, wn], atol=1e-4)
    assert model.objective_ == pytest.approx(objective, abs=1e-4)


@pytest.mark.parametrize("kind", ["linear", "rbf"])
@pytest.mark.parametrize(
    "model", [LSGNHSVM(), RLSGNHSVM(t=0.8), RLSGNHSVM(t=0.9, loss="ramp", tol=1e-12)]
)
def test_a_general_minimiser_cannot_improve_on_the_weighted_fit(model, kind):
    X, y = overlapping_classes()
    weight = np.random.default_rng(1).uniform(0, 3, len(y))
    model.set_params(kernel=kind, n_landmarks=10).fit(X, y, weight)
    found, arguments = planes(model).ravel(), (model, features(model, X), y, weight)

    assert model.objective_ == pytest.approx(two_plane_objective(found, *arguments))
    convex = getattr(model, "loss", None) != "ramp"
    best = minimize(two_plane_objective, 0 * found if convex else found, arguments)
    assert model.objective_ == pytest.approx(best.fun, rel=1e-7)


@pytest.mark.parametrize("kind", ["linear", "rbf"])
@pytest.mark.parametrize(
    "model",
    [
        LSGNHSVM(),
        NHSVM(tol=1e-9),
        RLSGNHSVM(t=0.8),
        RLSGNHSVM(eps=0),
        RLSGNHSVM(loss="ramp", tol=1e-7),
    ],
)
def test_newton_equals_the_dual_qp(model, kind):
    X, y = overlapping_classes(70)
    weight = np.arange(len(y)) % 4
    by_newton = model.set_params(kernel=kind, solver="newton").fit(X, y, weight).margins(X)
    objective = model.objective_
    by_qp = model.set_params(solver="qp").fit(X, y, weight).margins(X)
    assert model.objective_ == pytest.approx(objective, rel=1e-8)
    assert_allclose(by_qp, by_newton, atol=1e-4)


def test_no_dead_zone_and_no_outliers_is_least_squares():
    X, y = overlapping_classes()
    for loss in ("huber", "ramp"):
        robust = RLSGNHSVM(eps=0, t=1e6, loss=loss).fit(X, y)
        assert_allclose(robust.margins(X), LSGNHSVM().fit(X, y).margins(X), atol=1e-9)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    log_costs=st.tuples(st.integers(-8, 8), st.integers(-8, 8)),
    eps=st.sampled_from([0, 0.1, 0.4]),
    t=st.sampled_from([0.5, 1.0, 1.6]),
    loss=st.sampled_from(["huber", "ramp"]),
)
@pytest.mark.filterwarnings("error")
def test_the_objective_never_rises(seed, log_costs, eps, t, loss):
    c1, c2 = 2.0 ** np.array(log_costs)
    model = RLSGNHSVM(c1=c1, c2=c2, eps=eps, t=t, loss=loss).fit(*overlapping_classes(seed=seed))
    (path,) = model.objective_paths_
    assert len(path) > 1
    assert never_rises(path)


@pytest.mark.parametrize("loss", ["huber", "ramp"])
def test_the_objective_never_rises_on_the_qp_route(loss):
    model = RLSGNHSVM(solver="qp", t=0.9, loss=loss).fit(*overlapping_classes(50))
    assert len(model.objective_paths_[0]) > 2
    assert never_rises(model.objective_paths_[0], slack=1e-8)


def test_the_ramp_is_flat_beyond_t_and_the_papers_decomposition_is_not():
    residuals = np.array([-30, -3, -0.8, -0.5, 0.1, 0.5, 0.8, 3])
    assert_allclose(ramp_loss(residuals, 0.2, 0.8), [0.36] * 3 + [0.09, 0, 0.09] + [0.36] * 2)
    assert_allclose(huber_loss(residuals, 0.2, 0.8), [35.4, 3, 0.36, 0.09, 0, 0.09, 0.36, 3])


def test_the_papers_equality_constraint_would_cut_off_the_optimum():
    # Stationarity gives the dual variables b + theta = -c2/2 * loss'(r). The paper sums them to 0.
    X, y = overlapping_classes()
    model = RLSGNHSVM(kernel="linear", eps=0.1, t=0.8).fit(X, y)
    residuals = model.margins(X).sum(axis=1) - (2 * y - 1)
    duals = model.c2 * (np.clip(residuals, -0.1, 0.1) - np.clip(residuals, -0.8, 0.8))
    Zp = features(model, X)[y == 1]
    P = np.eye(5) + model.c1 * Zp.T @ Zp
    assert_allclose(P @ planes(model)[0], features(model, X).T @ duals, atol=1e-9)
    assert abs(duals.sum()) > 0.1


def test_nhsvm_equals_liblinear_on_whitened_features():
    X, y = overlapping_classes()
    model = NHSVM(kernel="linear", c1=0.3, c2=2, tol=1e-9).fit(X, y)
    Z = features(model, X)
    S = sum(np.linalg.inv(np.eye(5) + 0.3 * Z[y == k].T @ Z[y == k]) for k in (0, 1))
    whitened = Z @ np.linalg.cholesky(S)
    peer = LinearSVC(C=2, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6)
    expected = peer.fit(whitened, y).decision_function(whitened)
    assert_allclose(model.margins(X).sum(axis=1), expected, atol=1e-4)
    objective = two_plane_objective(planes(model), model, Z, y, np.ones(len(y)))
    assert model.objective_ == pytest.approx(objective)


def test_lstsvm_is_two_ridge_regressions():
    X, y = overlapping_classes()
    model = LSTSVM(c1=0.5, c2=3, eps=0.2).fit(X, y)
    Z, objective = features(model, X), 0
    problems = [(y - 1, np.where(y, 1, 0.5)), (y, np.where(y, 3, 1))]
    for plane, (target, weight) in zip(planes(model), problems, strict=True):
        assert_allclose(plane, Ridge(0.2, fit_intercept=False).fit(Z, target, weight).coef_)
        objective += (weight @ (Z @ plane - target) ** 2 + 0.2 * plane @ plane) / 2
    assert model.objective_ == pytest.approx(objective)


@pytest.mark.parametrize("kind", ["linear", "rbf"])
def test_a_row_belongs_to_the_nearer_plane(kind):
    X, y = overlapping_classes()
    model = RLSGNHSVM(kernel=kind, gamma=0.2).fit(X, y)
    landmarks = model.expansion_.landmarks
    metric = np.eye(4) if kind == "linear" else kernel(landmarks, landmarks, 0.2)
    to_positive, to_negative = (
        abs(features(model, X) @ w) / np.sqrt(w[:-1] @ metric @ w[:-1]) for w in planes(model)
    )
    assert_allclose(model.decision_function(X), to_negative - to_positive)
    assert_array_equal(model.predict(X), to_positive < to_negative)


@pytest.mark.parametrize("loss", ["huber", "ramp"])
def test_flipped_labels_are_discounted_most_and_without_ties(loss):
    X, y = load_breast_cancer(return_X_y=True)
    noisy, flipped = flip(y, 0.1)
    discount = RLSGNHSVM(loss=loss, t=0.8).fit(scale(X), noisy).discount_
    assert roc_auc_score(flipped, discount) > 0.95
    assert discount.min() == 0
    assert discount.max() < 1
    assert len(np.unique(discount[discount > 0])) == np.count_nonzero(discount)


def test_a_row_far_on_its_own_side_is_not_doubted():
    X, y = np.vstack([LINE, [[15.0]]]), np.append(LINE_LABELS, 1)
    model = RLSGNHSVM(kernel="linear", c2=4, t=0.8, loss="ramp").fit(X, y, [1] * 11 + [0.01])
    assert model.margins(X)[-1].sum() > 1 + model.t
    assert model.discount_[-1] == 0
    assert X[model.discount_.argmax()] == -2.5
