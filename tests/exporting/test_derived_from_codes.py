"""A derived field takes no special code for an amount, in training, in service and in exports."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from riskplane.models.training.problem import prepare
from tests.exporting.engines import assert_agrees
from tests.support.loans import as_csv, table_of

DERIVED = {"ratio": "debt / pay", "no_file": "debt = -9", "owed": "coalesce(debt, 0) + 1"}
WAYS = {
    "found in a scored column": {},
    "found in an unscored column": {"include": []},
    "stated": {"special_codes": {"debt": [-9]}},
}


def loan(number, random):
    debt, pay = -9 if number % 10 == 0 else int(random.integers(900)), random.integers(500, 900)
    is_bad = random.random() < (0.6 if debt == -9 else debt / pay / 3)
    return {"debt": debt, "pay": int(pay), "bad": int(is_bad)}


@cache
def table():
    random = np.random.default_rng(0)
    return table_of(as_csv([loan(number, random) for number in range(400)]))


def spec(**options):
    return TrainingSpec(target="bad", bad_label=1, derived=DERIVED, **options)


@cache
def model_of(way, arithmetic="decimal"):
    rows = replace(table(), arithmetic=arithmetic)
    return training.fit(rows, spec(**WAYS[way]), "logistic").model


def derived_for(model, debt):
    applicant = {"debt": debt, "pay": 100.0}
    [values] = model.field_matrix(np.array([[applicant[n] for n in model.schema.asked.names]]))
    return [values[model.schema.names.index(name)] for name in DERIVED]


@pytest.mark.parametrize("way", WAYS)
def test_a_code_is_null_unless_it_is_asked_for(way):
    model = model_of(way)

    np.testing.assert_equal(derived_for(model, -9), [np.nan, 1, 1])
    assert derived_for(model, 50) == [0.5, 0, 51]
    learned = prepare(table(), spec(**WAYS[way])).sample.matrix
    np.testing.assert_equal(model.field_matrix(model.schema.asked.matrix(table().frame)), learned)


def test_a_column_without_codes_keeps_its_amounts():
    problem = prepare(table(), spec(special_codes={"debt": []}))

    assert problem.schema.known["ratio"].minimum < 0


def test_a_field_of_an_earlier_release_still_takes_a_code_for_an_amount():
    assert derived_for(model_of("stated", "binary"), -9) == [-0.09, 1, -8]


def test_an_export_gives_our_pds(software):
    frame = pl.DataFrame({"debt": [-9, -8, 0, 50, None], "pay": [600] * 5}).cast(pl.Float64)

    assert_agrees(software, model_of("found in an unscored column"), frame)
