"""A code is told from a count, however many values it has and however its rows are weighted."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from riskplane.models.training.problem import prepare
from tests.training.tables import as_table, request

ROWS = 8_000


def loans_with(log_odds, **columns):
    bad = np.random.default_rng(1).random(len(log_odds)) < expit(log_odds)
    return pl.DataFrame(columns | {"status": np.where(bad, "bad", "good")})


def shapes_of(frame, **options):
    found = prepare(as_table(frame), request(**options)).shapes
    return {name: shape.shape for name, shape in found.items()}


@pytest.mark.parametrize("values", [30, 31, 32, 40, 100])
def test_a_code_is_found_and_a_count_is_left_as_one(values):
    random = np.random.default_rng(0)
    code, count = random.integers(0, values, (2, ROWS))
    of_code = random.permutation(np.linspace(-1, 1, values))
    frame = loans_with(of_code[code] + 2 * count / values - 2, x7=code, months=count)

    assert shapes_of(frame) == {"x7": "ordered", "months": "increasing"}


def test_an_amount_is_no_code_though_some_of_its_round_values_are_risky():
    random = np.random.default_rng(0)
    hundreds = random.integers(0, 200, ROWS)
    of_value = np.tile([1, -1, 0, 0], 50) - np.arange(200) / 150
    income = 20_000 + 100 * hundreds + random.choice([0, 37], ROWS, p=[0.85, 0.15])

    assert shapes_of(loans_with(of_value[hundreds], income=income)) == {"income": "decreasing"}


def noise_beside_debt():
    random = np.random.default_rng(0)
    debt = random.normal(0, 1, ROWS)
    counts = {f"count_{most}": random.integers(0, most, ROWS) for most in (10, 25, 50, 120)}
    return loans_with(debt - 1, debt=debt, **counts)


def test_uneven_weights_give_noise_no_shape():
    exposure = np.random.default_rng(2).lognormal(0, 1, ROWS)
    frame = noise_beside_debt().with_columns(exposure=exposure)

    shapes = shapes_of(frame, weight_column="exposure")

    assert shapes.pop("debt") == "increasing"
    assert set(shapes.values()) <= {"unused", "increasing", "decreasing"}


def test_uneven_weights_do_not_hide_a_category_of_many_rare_values():
    random = np.random.default_rng(0)
    dealer = random.integers(0, 2_000, ROWS) // random.choice([1, 100], ROWS)
    frame = loans_with(
        random.normal(-1, 1, 2_000)[dealer],
        dealer=[f"D{number}" for number in dealer],
        exposure=random.lognormal(0, 1, ROWS),
    )

    shapes = shapes_of(frame, weight_column="exposure", roles={"dealer": "category"})

    assert shapes == {"dealer": "ordered"}


def test_a_customer_who_has_many_rows_counts_once():
    once = noise_beside_debt().with_row_index("customer")

    repeated = shapes_of(pl.concat([once] * 6), group_column="customer")

    assert repeated == shapes_of(once, group_column="customer")
