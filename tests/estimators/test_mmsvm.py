import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from riskplane.models import MMSVM
from riskplane.models.numerics.design import Design, FeatureMap
from riskplane.models.numerics.magnified_margin import MarginProblem
from tests.estimators.problems import kernel, never_rises, overlapping_classes, planes

LINE = np.array([-3, -2, -1.5, -1, -0.5, 0.5, 0, 2])[:, None]
LINE_LABELS = np.array([0] * 6 + [1] * 2)


@pytest.mark.parametrize("solver", ["newton", "svrg"])
def test_the_known_solution_on_a_line(solver):
    model = MMSVM(kernel="linear", C=1, K=0.5, solver=solver).fit(LINE, LINE_LABELS)
    assert model.magnification_ == pytest.approx(5.1557, abs=1e-3)
    assert_allclose(planes(model), [[1.0726, 0.3134]], atol=1e-3)
    assert model.objective_ == pytest.approx(7.9530, abs=1e-3)


def test_the_wider_margin_goes_to_the_minority_whatever_its_label():
    model = MMSVM(kernel="linear", C=1, K=0.5).fit(LINE, 1 - LINE_LABELS)
    assert_allclose(planes(model), [[-1.0726, -0.3134]], atol=1e-3)


def test_derivatives_match_central_differences():
    X, y = overlapping_classes()
    random = np.random.default_rng(0)
    design = Design(FeatureMap(), X)
    problem = MarginProblem(design, 2.0 * y - 1, random.uniform(0, 2, len(y)), 0.3 + y, cap=7.0)
    plane, h = 3 * random.normal(size=5), 1e-5  # far enough out for rows to reach the cap
    scores = design.times(plane)
    first, second = problem.derivatives(scores)

    def objective(at):
        return problem.objective(at, design.times(at))

    slopes = [(objective(plane + e) - objective(plane - e)) / (2 * h) for e in h * np.eye(5)]
    assert_allclose(problem.gradient(plane, first), slopes, rtol=1e-6)
    bends = (problem.derivatives(scores + h)[0] - problem.derivatives(scores - h)[0]) / (2 * h)
    assert_allclose(second, bends, atol=1e-6)


@pytest.mark.parametrize("kind", ["linear", "rbf"])
@pytest.mark.filterwarnings("error")
def test_newton_and_svrg_descend_to_the_same_scores(kind):
    X, y = overlapping_classes()
    weight = np.arange(len(y)) % 3
    newton, svrg = (MMSVM(kernel=kind, solver=s).fit(X, y, weight) for s in ("newton", "svrg"))
    assert never_rises(newton.objective_paths_[0])
    assert never_rises(svrg.objective_paths_[0])
    assert_allclose(svrg.margins(X), newton.margins(X), atol=1e-3)


def test_nystrom_on_all_rows_equals_the_representer_solution():
    X, y = overlapping_classes(30)
    model = MMSVM(gamma=0.5, C=2, K=0.5).fit(X, y)
    gram, signs = kernel(X, X, 0.5), 2 * y - 1
    margins = 0.5 * np.array([1, model.magnification_]) / np.bincount(y) ** 0.25

    def objective(variables):
        alpha, bias = variables[:-1], variables[-1]
        shortfall = margins[y] - signs * (gram @ alpha + bias)
        r = np.logaddexp(0, shortfall) - np.logaddexp(0, shortfall - 2 * margins.sum() - 6)
        return (alpha @ gram @ alpha + bias**2) / 2 + 2 * r @ r

    best = minimize(objective, np.zeros(len(y) + 1)).x
    assert_allclose(model.decision_function(X), gram @ best[:-1] + best[-1], atol=1e-3)


def test_k_moves_the_boundary_towards_the_majority_and_c_hardly_does():
    y = np.repeat([0, 1], [900, 100])
    X = np.random.default_rng(0).normal(2.0 * y - 1)[:, None]

    def boundary(**parameters):
        ((slope, bias),) = planes(MMSVM(kernel="linear", **parameters).fit(X, y))
        return -bias / slope

    by_k = [boundary(K=K) for K in (0, 0.5, 1, 2, 4)]
    assert (np.diff(by_k) < 0).all()
    assert by_k[0] > 0.9
    assert by_k[-1] < 0
    assert np.ptp([boundary(K=1, C=C) for C in (0.1, 1, 10, 100)]) < 0.05


@pytest.mark.parametrize("solver", ["newton", "svrg"])
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:SVRG reached")
def test_a_wild_row_overflows_nothing(solver):
    X, y = np.vstack([LINE, [[-1e6]]]), np.append(LINE_LABELS, 0)
    model = MMSVM(kernel="linear", solver=solver, max_iter=50).fit(X, y)
    assert np.isfinite(model.margins(X)).all()
    assert model.predict(X)[-1] == 0


def test_svrg_takes_a_table_too_large_to_map_whole(monkeypatch):
    X, y = overlapping_classes(2500)
    newton = MMSVM(n_landmarks=12).fit(X, y)
    monkeypatch.setattr("riskplane.models.numerics.design.MAX_STORED_BYTES", 0)
    svrg = MMSVM(n_landmarks=12, solver="svrg").fit(X, y)
    assert_allclose(svrg.margins(X), newton.margins(X), atol=5e-3)
