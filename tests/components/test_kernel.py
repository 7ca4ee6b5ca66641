from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import roots_sh_legendre

from riskplane.models.components.kernel import KernelComponent
from tests.components.builders import (
    applicants,
    mixed_encoder,
    model_of,
    plain_encoder,
    shapley_values,
)


@pytest.mark.parametrize("gamma", [0.01, 0.5, 300.0])
def test_contributions_are_shapley_values_with_each_field_averaged_on_its_own(gamma):
    rng, encoder = np.random.default_rng(0), mixed_encoder()
    background, rows = applicants(4, seed=3), applicants(3, seed=4)
    background[0, 0] = rows[0, 0] = np.nan
    landmarks = encoder.transform(np.vstack([background, rows]))
    weights = rng.normal(size=(7, 2))
    model = model_of(KernelComponent.build(encoder, landmarks, gamma, weights, background), 5)

    for row in rows:

        def worth(known, row=row):
            choices = [[row[j]] if j in known else background[:, j] for j in range(5)]
            encoded = encoder.transform(np.array(list(product(*choices))))
            return (np.exp(-gamma * cdist(encoded, landmarks, "sqeuclidean")) @ weights).mean(0)

        expected = np.transpose(shapley_values(worth, 5))
        np.testing.assert_allclose(model.contributions(row[None])[0], expected, atol=1e-12, rtol=0)
        np.testing.assert_allclose(model.log_odds(row[None])[0], worth(range(5)), atol=1e-13)
        np.testing.assert_allclose(model.base, worth(set()), atol=1e-13)


@pytest.mark.parametrize("fields", [1, 2, 4, 5, 9, 23, 120])
@pytest.mark.parametrize("reach", [0.1, 1, 5, 50, 1000])
def test_fewer_nodes_stay_within_the_tolerance_of_the_exact_rule(fields, reach):
    rng, gamma = np.random.default_rng(fields), reach / fields
    background, landmark = rng.normal(size=(30, fields)), rng.normal(size=(1, fields))
    # On the landmark every slope has the same sign, which is the hardest integrand.
    rows = np.vstack([landmark, landmark + 0.3, rng.normal(size=(3, fields))])
    encoder = plain_encoder(range(fields), missing=0.0)
    model = model_of(
        KernelComponent.build(encoder, landmark, gamma, np.ones((1, 1)), background), fields
    )

    nodes, node_weights = roots_sh_legendre(fields // 2 + 1)
    means = np.exp(-gamma * (background - landmark) ** 2).mean(axis=0)
    for row, actual in zip(rows, model.contributions(rows)[:, 0], strict=True):
        gaps = np.exp(-gamma * (row - landmark[0]) ** 2) - means
        factors = means + nodes[:, None] * gaps
        others = np.array([np.delete(factors, j, axis=1).prod(axis=1) for j in range(fields)])
        np.testing.assert_allclose(actual, gaps * (others @ node_weights), atol=1e-12, rtol=0)
    total = model.base + model.contributions(rows).sum(axis=2)
    np.testing.assert_allclose(total, model.log_odds(rows), atol=1e-12, rtol=0)


def test_the_kernel_is_accurate_over_its_whole_range_and_vanishes_beyond_it():
    origin = np.zeros((1, 1))
    component = KernelComponent.build(plain_encoder([0], 0.0), origin, 1.0, np.ones((1, 1)), origin)
    x = np.linspace(0, 26, 20_001)[:, None]
    # Rounding the exponent alone moves the result by about x^2 units in the last place.
    model = model_of(component, 1)
    assert (abs(model.log_odds(x) / np.exp(-(x**2)) - 1) < 1e-15 * (1 + x**2)).all()
    far = np.array([[30.0], [-1e308]])
    assert model.log_odds(far)[:, 0] == pytest.approx([0, 0], abs=1e-300)
    assert model.contributions(far).ravel() == pytest.approx([-1, -1])


@pytest.mark.parametrize("rows", [50, 5_000])
def test_weight_two_is_the_same_as_the_row_twice(rows):
    background, encoder = applicants(rows), mixed_encoder()
    weight = np.random.default_rng(0).integers(1, 3, rows)
    expansion = (encoder, encoder.transform(background[:6]), 0.3, np.ones((6, 1)))
    weighted = KernelComponent.build(*expansion, background, weight.astype(float))
    repeated = KernelComponent.build(*expansion, background.repeat(weight, axis=0))
    assert np.array_equal(
        model_of(weighted, 5).contributions(background[:9]),
        model_of(repeated, 5).contributions(background[:9]),
    )


def test_quantiles_stand_in_for_a_field_of_many_values_and_keep_its_nulls():
    background = applicants(50_000)[:, :1]
    encoder, landmark = plain_encoder([0], missing=1.0), np.ones((1, 1))
    component = KernelComponent.build(encoder, landmark, 2.0, np.ones((1, 1)), background)
    values = np.zeros((len(background), 1))
    component.add_values(background, values)
    assert component.base[0] == pytest.approx(values.mean(), abs=1e-3)
