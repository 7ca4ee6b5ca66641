import numpy as np
import pytest

from riskplane.models.components.linear import LinearComponent
from tests.components.builders import (
    applicants,
    mixed_encoder,
    model_of,
    plain_encoder,
    shapley_values,
)

WEIGHTS = np.array([[0.5], [-1.0], [2.0], [0.7], [-0.3]])


def test_contributions_are_shapley_values_against_the_weighted_training_rows():
    background, encoder = applicants(20_000), mixed_encoder()
    weight = np.random.default_rng(0).uniform(0, 3, len(background))
    model = model_of(LinearComponent.build(encoder, WEIGHTS, background, weight), 5)
    row = np.array([[np.nan, 1.5, 2, 4, 0]])

    def worth(known):
        mixed = np.where([field in known for field in range(5)], row, background)
        return np.average(encoder.transform(mixed) @ WEIGHTS[:, 0], weights=weight)

    assert model.base[0] == pytest.approx(worth(set()), abs=1e-12)
    assert model.log_odds(row)[0, 0] == pytest.approx(worth(range(5)), abs=1e-12)
    assert model.contributions(row)[0, 0] == pytest.approx(shapley_values(worth, 5), abs=1e-12)


def test_an_encoder_that_passes_nulls_on_is_refused():
    with pytest.raises(ValueError, match="finite"):
        LinearComponent.build(plain_encoder(range(5)), WEIGHTS, np.zeros((3, 5)))
