import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from riskplane.models import artifact
from riskplane.models.credit_model import CreditModel
from riskplane.models.fields.schema import UNSEEN
from tests.components.builders import applicants, family_models, model_of

ROWS = np.vstack([applicants(60, seed=9), np.full(5, np.nan), [1e9, -50, UNSEEN, 1e9, 0]])


@pytest.fixture(scope="module", params=[1, 3], ids=["default", "rating"])
def models(request):
    return family_models(request.param)


@pytest.fixture(params=["linear", "kernel", "trees", "blend"])
def model(request, models):
    return models[request.param]


def answers(model, rows):
    return np.dstack([model.log_odds(rows), model.contributions(rows)])


def test_base_and_contributions_add_up_to_the_log_odds(model):
    assert model.log_odds(ROWS).std(axis=0).min() > 0.01
    total = model.base + model.contributions(ROWS).sum(axis=2)
    np.testing.assert_allclose(total, model.log_odds(ROWS), atol=1e-12, rtol=0)


def test_a_row_has_the_same_bits_alone_in_any_batch_and_in_any_thread(model):
    batch = answers(model, ROWS)
    with ThreadPoolExecutor(4) as pool:
        alone = np.vstack(list(pool.map(lambda row: answers(model, row[None]), ROWS)))
    assert alone.tobytes() == batch.tobytes()
    assert answers(model, ROWS[::-3]).tobytes() == batch[::-3].tobytes()


def test_a_stored_model_has_the_same_bits(model):
    data = artifact.dump(model, {})
    loaded = artifact.load(data, artifact.checksum(data))
    assert (loaded.schema, loaded.grades) == (model.schema, model.grades)
    assert loaded.base.tobytes() == model.base.tobytes()
    assert answers(loaded, ROWS).tobytes() == answers(model, ROWS).tobytes()
    assert artifact.dump(loaded, {}) == data


def test_no_rows_give_no_answers(model):
    assert answers(model, ROWS[:0]).shape == (0, len(model.base), 6)


def test_rescaling_moves_the_base_and_stretches_the_contributions(model):
    model.warm_up()
    rescaled = model.rescaled(0.5, -2.0)
    np.testing.assert_allclose(rescaled.log_odds(ROWS), 0.5 * model.log_odds(ROWS) - 2, atol=1e-12)
    np.testing.assert_allclose(rescaled.base, 0.5 * model.base - 2)
    assert np.array_equal(rescaled.contributions(ROWS), 0.5 * model.contributions(ROWS))


def test_a_blend_is_the_weighted_sum_of_its_members(models):
    linear, kernel, trees = models["linear"], models["kernel"], models["trees"]
    blend = CreditModel.blend([linear, kernel, trees], [0.7, 0.0, 0.4], 0.25)
    expected = 0.7 * answers(linear, ROWS) + 0.4 * answers(trees, ROWS)
    expected[..., 0] += 0.25
    np.testing.assert_allclose(answers(blend, ROWS), expected, atol=1e-12)
    assert [component.kind for component in blend.components] == ["linear", "trees"]


def test_models_of_different_fields_do_not_blend(models):
    wider = model_of(models["linear"].components[0], 6)
    with pytest.raises(ValueError, match="share their fields"):
        CreditModel.blend([models["linear"], wider], [1, 1], 0.0)


@pytest.mark.parametrize("shape", [(5,), (1, 4), (1, 6)])
def test_a_matrix_of_another_shape_is_refused(models, shape):
    for method in (models["blend"].log_odds, models["blend"].contributions):
        with pytest.raises(ValueError, match="5 fields"):
            method(np.zeros(shape))


@pytest.mark.slow("process")
def test_scoring_a_stored_model_needs_no_training_library(tmp_path):
    model, path = family_models()["blend"], tmp_path / "model.zip"
    path.write_bytes(artifact.dump(model, {}))
    script = """
import pathlib, sys
sys.modules.update(lightgbm=None, sklearn=None)  # Importing either now fails.
import numpy
from riskplane.models import artifact
data = pathlib.Path(sys.argv[1]).read_bytes()
model = artifact.load(data, artifact.checksum(data))
print(model.contributions(numpy.ones((1, 5))).tobytes().hex())
"""
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert printed.strip() == model.contributions(np.ones((1, 5))).tobytes().hex()
