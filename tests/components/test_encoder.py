import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from tests.components.builders import NONE, applicants, mixed_encoder

# Quarters, so that values often fall exactly on knots.
numbers = st.integers(-40, 40).map(lambda n: n / 4)


def encode(column, values):
    return Encoder([column]).transform(np.array(values, dtype=float)[:, None])[:, 0]


@given(st.sets(numbers, min_size=1), st.lists(numbers, min_size=1))
def test_a_linear_column_interpolates_as_numpy_does(knots, xs):
    knots = np.array(sorted(knots))
    column = EncodedColumn(0, "linear", knots, np.sin(knots), 0.0)
    np.testing.assert_allclose(encode(column, xs), np.interp(xs, knots, np.sin(knots)), atol=1e-15)


@given(st.lists(numbers), st.lists(numbers, min_size=1))
def test_a_value_on_a_knot_takes_the_step_above(knots, xs):
    knots = np.array(sorted(knots))
    column = EncodedColumn(0, "steps", knots, np.arange(len(knots) + 1.0), 0.0)
    assert encode(column, xs).tolist() == np.searchsorted(knots, xs, side="right").tolist()


@given(st.dictionaries(numbers, numbers), st.lists(numbers))
def test_nulls_and_exact_values_come_before_the_mode(exact, xs):
    column = EncodedColumn(0, "identity", NONE, NONE, 77.0, exact)
    expected = [77.0, *exact.values(), *(exact.get(x, x) for x in xs)]
    assert encode(column, [np.nan, *exact, *xs]).tolist() == expected


def test_the_memory_layout_of_the_matrix_does_not_matter():
    matrix, encoder = applicants(20), mixed_encoder()
    assert np.array_equal(encoder.transform(np.asfortranarray(matrix)), encoder.transform(matrix))


def test_a_matrix_with_too_few_fields_is_refused():
    with pytest.raises(ValueError, match="4 fields"):
        mixed_encoder().transform(np.zeros((2, 3)))


@pytest.mark.parametrize(
    ("field", "mode", "knots", "values", "cause"),
    [
        (-1, "identity", [], [], "field -1"),
        (0, "spline", [], [], "spline"),
        (0, "linear", [], [], "at least one knot"),
        (0, "linear", [1, 2], [1], "a value for each"),
        (0, "steps", [1], [1], "one more value"),
        (0, "steps", [2, 1], [1, 2, 3], "ascend"),
        (0, "steps", [np.nan], [1, 2], "NaN"),
    ],
)
def test_a_column_that_does_not_hold_together_is_refused(field, mode, knots, values, cause):
    with pytest.raises(ValueError, match=cause):
        EncodedColumn(field, mode, np.array(knots, dtype=float), np.array(values, dtype=float), 0.0)
